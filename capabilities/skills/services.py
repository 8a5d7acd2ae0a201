from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.errors import Conflict
from agentsettings.text import one_line, unix_newlines
from agentsettings.validation import require_storable_fields, validate
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from capabilities.models import Skill
from capabilities.skills.selectors import skill_named, skills_of

FIXED_WHEN_BUILT_IN = ("label", "description")

_TIDY: dict[str, Any] = {
    "name": str.strip,
    "label": one_line,
    "description": one_line,
    "instructions": unix_newlines,
    "agent_targets": lambda agents: sorted(set(agents)),
    "enabled": bool,
}


class SkillAction(audit.Action):
    CREATED = "skill.created", "created skill"
    UPDATED = "skill.updated", "updated skill"
    DELETED = "skill.deleted", "deleted skill"


def skill_create(actor: Actor, **values: Any) -> Skill:
    with writing(actor, Right.MANAGE):
        skill = Skill(workspace=actor.workspace, **_tidied(values))
        skill.label = skill.label or skill.name
        require_storable_fields(skill)
        if skills_of(actor.workspace).filter(name=skill.name).exists():
            raise ValidationError({"name": f"There is already a skill “{skill.name}”."})
        validate(skill)
        skill.save()
        audit.record(actor, SkillAction.CREATED, skill.name)
    return skill


def skill_update(actor: Actor, name: str, /, **values: Any) -> Skill:
    with writing(actor, Right.MANAGE):
        skill = skill_named(actor.workspace, name)
        changes = audit.assign(skill, _tidied(values))
        if not changes:
            return skill
        if skill.name != name:
            raise ValidationError({"name": "Profiles refer to a skill by name, so it is fixed."})
        if skill.built_in and (fixed := changes["after"].keys() & FIXED_WHEN_BUILT_IN):
            raise ValidationError(dict.fromkeys(fixed, "This is fixed for a built-in skill."))
        validate(skill)
        skill.save()
        audit.record(actor, SkillAction.UPDATED, skill.name, changes)
    return skill


def skill_delete(actor: Actor, name: str) -> None:
    with writing(actor, Right.MANAGE):
        skill = skill_named(actor.workspace, name)
        if skill.built_in:
            raise Conflict(f"“{skill}” is built in. It can be disabled, but not deleted.")
        audit.record(actor, SkillAction.DELETED, skill.name)
        skill.delete()


def _tidied(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _TIDY[name](value) for name, value in values.items()}
