"""Reading Agent Skills: folders with a SKILL.md. `capabilities.skills.export` writes them."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.common.text import one_line
from agentsettings.workspaces.access import Actor
from capabilities.skills.export import METADATA_PREFIX
from capabilities.skills.services import FIXED_WHEN_BUILT_IN, skill_create, skill_update, skills_of
from profiles.formats.claude import frontmatter
from profiles.formats.notes import naming
from profiles.formats.reading import (
    Destination,
    Draft,
    Format,
    Kind,
    Outcome,
    Skipped,
    Source,
    Status,
    replaced,
)
from profiles.formats.sources import SourceFile

MAX_LABEL, MAX_DESCRIPTION = 100, 1024
CARRIED = {"name", "description", "when_to_use", "disable-model-invocation", "metadata"}
YES = {"true", "yes", "on", "1"}


def recognises(file: SourceFile) -> bool:
    return file.location.name.lower() == "skill.md"


def read(source: Source, into: Destination) -> Iterator[Draft]:
    text = source.file.text()
    keys, body = frontmatter.split(text) or ({}, text.strip())
    if not keys and "/" in body and re.fullmatch(r"\S{1,500}", body):
        raise ValidationError(f"It holds only a path, as a link does. Import {body} instead.")
    notes: list[str] = []
    ours = _our_metadata(keys)
    title = _text(keys, "name") or source.file.location.parent.name.removesuffix(".zip")
    values = {"description": _description(keys, body, notes), "instructions": body}
    name = ours.get("name") or _name(title, into, notes)
    if not _text(keys, "name"):
        notes.append("The file has no name, so it is named after its folder.")
    if len(title) > MAX_LABEL:
        notes.append(f"The label was cut to {MAX_LABEL} characters.")

    settings = _settings(keys, ours, notes)
    notes += _left_behind(source, keys, ours)
    yield Draft(name, partial(_save, into.actor, name, title, values | settings), notes)


def _name(title: str, into: Destination, notes: list[str]) -> str:
    if not title:
        raise ValidationError("It has no name. Add one to its front matter, or import its folder.")
    name = into.skill_names.claim(title, notes)
    if skills_of(into.actor.workspace).filter(name=name, built_in=True).exists():
        notes.append(f"“{name}” is built in, so this one is “{name}-imported”.")
        return f"{name}-imported"
    return name


def _text(keys: dict[str, Any], key: str) -> str:
    value = keys.get(key, "")
    if not isinstance(value, str):
        raise ValidationError(f"“{key}” must be text. Put it in quotes.")
    return one_line(value)


def _our_metadata(keys: dict[str, Any]) -> dict[str, str]:
    metadata = keys.get("metadata")
    if not isinstance(metadata, dict):
        return {}
    ours = (key for key in metadata if key.startswith(METADATA_PREFIX))
    return {key.removeprefix(METADATA_PREFIX): _text(metadata, key) for key in ours}


def _description(keys: dict[str, Any], body: str, notes: list[str]) -> str:
    description = one_line(f"{_text(keys, 'description')} {_text(keys, 'when_to_use')}")
    if not description:
        description = one_line(re.split(r"\n\s*\n", re.sub(r"(?m)^#.*", "", body).strip())[0])
        if not description:
            raise Skipped("It has neither a description nor instructions.")
        notes.append("It has no description, so its first paragraph stands in.")
    if len(description) > MAX_DESCRIPTION:
        notes.append(f"The description was cut to {MAX_DESCRIPTION:,} characters.")
    return description[:MAX_DESCRIPTION].rstrip()


def _settings(keys: dict[str, Any], ours: dict[str, str], notes: list[str]) -> dict[str, Any]:
    """Only what the file states, so that importing again undoes no admin's choice."""
    settings: dict[str, Any] = {}
    if "label" in ours:
        settings["label"] = ours["label"]
    if "targets" in ours:
        settings["agent_targets"] = sorted(ours["targets"].split())
    if "enabled" in ours:
        settings["enabled"] = ours["enabled"].lower() in YES
    if _text(keys, "disable-model-invocation").lower() in YES:
        settings["enabled"] = False
        notes.append("It sets disable-model-invocation, so it is not available to agents.")
    return settings


def _left_behind(source: Source, keys: dict[str, Any], ours: dict[str, str]) -> Iterator[str]:
    dropped = [key for key in keys if key not in CARRIED]
    if len(keys.get("metadata", ())) > len(ours):
        dropped.append("metadata")
    yield from naming("Not carried over", dropped)
    bundled = sorted(source.companions_by_path())
    yield from naming("A skill is one document, so these files were left out", bundled)


def _save(actor: Actor, name: str, title: str, values: dict[str, Any]) -> Outcome:
    existing = skills_of(actor.workspace).filter(name=name).first()
    if existing is None:
        skill_create(actor, **{"name": name, "label": title[:MAX_LABEL], **values})
        return Status.CREATED, []

    # Compared as an export writes them, so that importing an export changes nothing.
    current = vars(existing) | {
        "description": existing.description or existing.label,
        "instructions": existing.instructions.strip(),
    }
    fixed = FIXED_WHEN_BUILT_IN if existing.built_in else ()
    changed = {key: new for key, new in values.items() if new != current[key] and key not in fixed}
    if changed:
        skill_update(actor, name, **changed)
    return replaced(changed)


FORMAT = Format(Kind.SKILL, recognises, read, owns_folder=True)
