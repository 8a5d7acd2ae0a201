"""Finding and changing a workspace's skills, and the ones that it starts with."""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import QuerySet

from agentsettings.common.errors import Conflict, NotFound
from agentsettings.common.text import one_line, unix_newlines
from agentsettings.common.validation import require_storable_fields, validate
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.models import Workspace
from capabilities.models import Skill

FIXED_WHEN_BUILT_IN = ("label", "description")
BUILT_IN_FOLDER = Path(__file__).with_name("built_in")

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


def skills_of(workspace: Workspace) -> QuerySet[Skill]:
    return Skill.objects.filter(workspace=workspace)


def skill_named(workspace: Workspace, name: str) -> Skill:
    if skill := skills_of(workspace).filter(name=name).first():
        return skill
    raise NotFound(f"There is no skill “{name}”.")


def matching(skills: Iterable[Skill], query: str) -> list[Skill]:
    """Those that contain every word. Matches in the name, label or description come first."""
    words = query.casefold().split()
    about, mentioning = [], []
    for skill in skills:
        summary = f"{skill.name} {skill.label} {skill.description}".casefold()
        missing = [word for word in words if word not in summary]
        body = skill.instructions.casefold() if missing else ""
        if not missing:
            about.append(skill)
        elif all(word in body for word in missing):
            mentioning.append(skill)
    return about + mentioning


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


def add_built_in_skills(workspace: Workspace) -> None:
    """Adds the built-in skills that the workspace lacks. One that has the name is left alone."""
    skills = [Skill(workspace=workspace, built_in=True, **values) for values in shipped_skills()]
    Skill.objects.bulk_create(skills, ignore_conflicts=True)


@cache
def shipped_skills() -> list[dict[str, str]]:
    return [_read_shipped(file) for file in sorted(BUILT_IN_FOLDER.glob("*/SKILL.md"))]


def _read_shipped(file: Path) -> dict[str, str]:
    import yaml  # Most workers never need it.

    _, front_matter, body = file.read_text(encoding="utf-8").split("---\n", 2)
    keys = yaml.safe_load(front_matter)
    label = keys["name"].replace("-", " ").capitalize()
    return {**keys, "label": label, "instructions": body.strip()}


def _tidied(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _TIDY[name](value) for name, value in values.items()}
