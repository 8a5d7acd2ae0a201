from functools import partial
from typing import Any

from agentsettings.workspaces.access import Actor
from capabilities.models import Skill
from capabilities.skills.presets import shipped_skills
from capabilities.skills.selectors import skills_of
from capabilities.skills.services import FIXED_WHEN_BUILT_IN, skill_create, skill_update
from profiles.formats.native.folders import (
    BOOLEAN,
    STRING,
    TEXT,
    FolderReader,
    FolderWriter,
    format_of,
    record_of,
)
from profiles.formats.reading import Destination, Draft
from profiles.formats.report import Kind, Outcome, Status

FIELDS = {
    **dict.fromkeys(["name", "label", "description"], STRING),
    "instructions": TEXT,
    "agent_targets": {"type": "array", "items": STRING},
    "enabled": BOOLEAN,
}


def is_as_shipped(skill: Skill) -> bool:
    return any(_values(skill) == _values(Skill(**shipped)) for shipped in shipped_skills())


def write(skill: Skill) -> dict[str, bytes]:
    folder = FolderWriter(Kind.SKILL, skill.name)
    instructions = folder.text("instructions", skill.instructions)
    return folder.finish(_values(skill) | {"instructions": instructions})


def _values(skill: Skill) -> dict[str, Any]:
    return {name: getattr(skill, name) for name in FIELDS}


def _read(folder: FolderReader, into: Destination) -> Draft:
    values = folder.document | {"instructions": folder.text(folder.document["instructions"])}
    return Draft(values["name"], partial(_save, into.actor, values))


def _save(actor: Actor, values: dict[str, Any]) -> Outcome:
    existing = skills_of(actor.workspace).filter(name=values["name"]).first()
    if existing is None:
        skill_create(actor, **values)
        return Status.CREATED, []
    if existing.built_in:
        values = {name: new for name, new in values.items() if name not in FIXED_WHEN_BUILT_IN}
    saved = skill_update(actor, existing.name, **values)
    if changed := [name for name in FIELDS if getattr(saved, name) != getattr(existing, name)]:
        return Status.UPDATED, [f"Replaces {', '.join(changed)}."]
    return Status.UNCHANGED, []


FORMAT = format_of(Kind.SKILL, record_of(FIELDS), _read)
