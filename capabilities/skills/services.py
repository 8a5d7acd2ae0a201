"""Finding and changing a workspace's skills, and the ones that it starts with."""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from agentsettings.common.characters import storable
from agentsettings.common.errors import Conflict, NotFound
from agentsettings.common.text import one_line, unix_newlines
from agentsettings.common.validation import require_storable_fields, validate
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.models import Workspace
from capabilities.models import Skill, SkillFile

FIXED_WHEN_BUILT_IN = ("label", "description")
SCOPES = {"project": "name", "profile": "slug"}
"""What a skill may be limited to, and the field that names each."""
BUILT_IN_FOLDER = Path(__file__).with_name("built_in")

_TIDY: dict[str, Any] = {
    "name": str.strip,
    "label": one_line,
    "description": one_line,
    "instructions": unix_newlines,
    "agent_targets": lambda agents: sorted(set(agents)),
    "enabled": bool,
    "front_matter": dict,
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


def scope_of(skill: Skill) -> dict[str, str | None]:
    return {key: getattr(getattr(skill, key), field, None) for key, field in SCOPES.items()}


def skill_values(skill: Skill) -> dict[str, Any]:
    """As `skill_create` takes them."""
    return {name: getattr(skill, name) for name in _TIDY} | scope_of(skill)


def with_details(skills: QuerySet[Skill]) -> QuerySet[Skill]:
    """For a list that shows each skill's scope and counts its files."""
    files = SkillFile.objects.filter(skill=OuterRef("pk")).order_by().values("skill")
    count = Subquery(files.annotate(count=Count("pk")).values("count"))
    return skills.prefetch_related(*SCOPES).annotate(file_count=Coalesce(count, 0))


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
        _set_scope(skill, values)
        skill.label = skill.label or skill.name
        require_storable_fields(skill)
        if skills_of(actor.workspace).filter(name=skill.name).exists():
            raise ValidationError({"name": f"There is already a skill “{skill.name}”."})
        validate(skill)
        skill.save()
        scope = {key: name for key, name in scope_of(skill).items() if name}
        audit.record(actor, SkillAction.CREATED, skill.name, scope)
    return skill


def skill_update(actor: Actor, name: str, /, **values: Any) -> Skill:
    with writing(actor, Right.MANAGE):
        skill = skill_named(actor.workspace, name)
        before = skill_values(skill)
        audit.assign(skill, _tidied(values))
        _set_scope(skill, values)
        changes = audit.changes(before, skill_values(skill))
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
    return {name: _TIDY[name](value) for name, value in values.items() if name not in SCOPES}


def _set_scope(skill: Skill, values: Mapping[str, Any]) -> None:
    """By a project's name and a profile's slug. An empty one means any."""
    places: dict[str, Any] = {
        "project": skill.workspace.projects,
        "profile": skill.workspace.profiles,
    }
    for key in SCOPES.keys() & values.keys():
        name = storable(values[key] or "")
        found = places[key].filter(**{SCOPES[key]: name.lower()}).first() if name else None
        if name and found is None:
            raise ValidationError({key: f"There is no {key} “{name}”."})
        setattr(skill, key, found)
