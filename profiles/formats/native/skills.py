"""A skill's folder in our own format. Its bundled files are under `files/`."""

import re
from dataclasses import replace
from functools import partial
from typing import Any
from unicodedata import normalize

from django.core.exceptions import ValidationError

from agentsettings.common.skill_files import is_litter, quoted
from agentsettings.workspaces.access import Actor
from capabilities.models import Skill
from capabilities.skills import services
from capabilities.skills.files import Upload, skill_files_replace
from profiles.formats.native import folders
from profiles.formats.native.folders import (
    BOOLEAN,
    FILE,
    NAME_OR_NULL,
    STRING,
    TEXT,
    FolderReader,
    FolderWriter,
)
from profiles.formats.notes import Cosmetic
from profiles.formats.reading import Destination, Draft, Kind, Outcome, Status, replaced
from profiles.formats.sources import SourceFile

FIRST_FIELDS = {
    **dict.fromkeys(["name", "label", "description"], STRING),
    "instructions": TEXT,
    "agent_targets": {"type": "array", "items": STRING},
    "enabled": BOOLEAN,
}
# Exports by 0.1.0 lack the others. What a file omits is kept as it is.
FIELDS = {
    **FIRST_FIELDS,
    **dict.fromkeys(services.SCOPES, NAME_OR_NULL),
    "front_matter": {"type": "object"},
    "files": {
        "type": "object",
        "additionalProperties": FILE,
        "description": "By its path in the skill, where each bundled file is in this folder.",
    },
    "executable": {"type": "array", "items": STRING, "description": "The paths with a run bit."},
    "attributes": FILE | {"description": "Tells git to leave those files as they are."},
}

OF_FILES = ("files", "executable", "attributes")

Uploads = dict[str, Upload]


def write(skill: Skill, *, with_files: bool = True) -> dict[str, bytes]:
    folder = FolderWriter(Kind.SKILL, skill.name)
    files = list(skill.files.defer(None)) if with_files else []
    written: dict[str, Any] = {
        "instructions": folder.text("instructions", skill.instructions),
        "files": {
            file.path: folder.file(_place_of(file.path), bytes(file.content)) for file in files
        },
        "executable": sorted(file.path for file in files if file.executable),
    }
    if files:  # On Windows, git would otherwise change a script's line endings.
        written["attributes"] = folder.file(".gitattributes", b"files/** -text\n")
    return folder.finish(services.skill_values(skill) | written)


def _place_of(path: str) -> str:
    """A leading dot is spelt out, or git would obey a skill's `.gitignore` and `plan` skip it."""
    return "files/" + re.sub(r"(^|/)\.", r"\1%2E", path.replace("%", "%25"))


def is_as_shipped(skill: Skill) -> bool:
    shipped = (services.skill_values(Skill(**values)) for values in services.shipped_skills())
    return skill.built_in and services.skill_values(skill) in shipped and not skill.files.exists()


def values_in(folder: FolderReader) -> dict[str, Any]:
    values = {k: v for k, v in folder.document.items() if k not in OF_FILES}
    return values | {"instructions": folder.text(values["instructions"])}


def uploads_in(folder: FolderReader) -> Uploads | None:
    """None if the document does not speak of files."""
    listed = folder.document.get("files", {})
    executable = set(folder.document.get("executable", ()))
    present = folder.source.companions_by_path()
    places = {path: normalize("NFC", reference["file"]) for path, reference in listed.items()}
    if missing := set(places.values()) - present.keys():
        raise ValidationError(f"{quoted(min(missing))} is missing. Import the whole folder.")
    unlisted = present.keys() - places.values()
    if strays := [path for path in unlisted if path.startswith("files/") and not is_litter(path)]:
        raise ValidationError(f"{quoted(min(strays))} is not under “files”. List it, or delete it.")
    if unknown := executable - listed.keys():
        raise ValidationError({"executable": f"{quoted(min(unknown))} is not under “files”."})
    if "files" not in folder.document:
        return None
    return {
        path: Upload(present[place].content, path in executable) for path, place in places.items()
    }


def save(actor: Actor, values: dict[str, Any], uploads: Uploads | None) -> Outcome:
    existing = services.skills_of(actor.workspace).filter(name=values["name"]).first()
    if existing is None:
        created = services.skill_create(actor, **values)
        if uploads:
            skill_files_replace(actor, created.name, uploads)
        return Status.CREATED, []
    fixed = services.FIXED_WHEN_BUILT_IN if existing.built_in else ()
    values = {key: new for key, new in values.items() if key not in fixed}
    before = services.skill_values(existing)
    after = services.skill_values(services.skill_update(actor, existing.name, **values))
    status, notes = replaced(key for key in after if after[key] != before[key])
    on_files = [] if uploads is None else skill_files_replace(actor, existing.name, uploads)
    return Status.UPDATED if on_files else status, [*notes, *map(Cosmetic, on_files)]


def scope_in(values: dict[str, Any]) -> list[tuple[Kind, str]]:
    return [(Kind(key), values[key]) for key in services.SCOPES if values.get(key)]


def _read(folder: FolderReader, into: Destination) -> Draft:
    values = values_in(folder)
    saving = partial(save, into.actor, values, uploads_in(folder))
    return Draft(values["name"], saving, refers_to=scope_in(values))


def _needs_no_profile(file: SourceFile) -> bool:
    return FORMAT.recognises(file) and not re.search(rb'"profile"\s*:\s*"', file.content)


FORMAT = folders.format_of(Kind.SKILL, _read, FIELDS, *FIRST_FIELDS)
# Profiles list skills, so most skills are imported first. One that is for a profile must wait.
BEFORE_PROFILES = replace(FORMAT, recognises=_needs_no_profile)
