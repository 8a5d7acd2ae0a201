"""Reading Agent Skills: folders with a SKILL.md. `capabilities.skills.export` writes them."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.common.skill_files import is_litter
from agentsettings.common.text import one_line
from agentsettings.workspaces.access import Actor
from capabilities.skills.export import METADATA_PREFIX, WRAPPED_METADATA
from capabilities.skills.files import Upload, holds_credentials
from capabilities.skills.services import SCOPES, skill_values, skills_of
from profiles.formats.claude import frontmatter
from profiles.formats.native import skills as native
from profiles.formats.notes import Cosmetic, mentioning, naming
from profiles.formats.reading import (
    Destination,
    Draft,
    Format,
    Kind,
    Outcome,
    Skipped,
    Source,
    labelled,
    normal_path,
)
from profiles.formats.sources import SourceFile

MAX_LABEL, MAX_DESCRIPTION = 100, 1024
HAVE_FIELDS = {"name", "description", "when_to_use"}
# Claude Code's keys that change what an agent does. The first two can forbid a call.
LIMITING = ("disallowed-tools", "hooks")
BEHAVIOUR = (
    *LIMITING,
    "model",
    "effort",
    "context",
    "agent",
    "background",
    "paths",
    "shell",
    "arguments",
)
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
    values: dict[str, Any] = {"description": _description(keys, body, notes), "instructions": body}
    name = ours.get("name") or _name(title, into, notes)
    if not _text(keys, "name"):
        notes.append(Cosmetic("The file has no name, so it is named after its folder."))
    if len(title) > MAX_LABEL:
        notes.append(Cosmetic(f"The label was cut to {MAX_LABEL} characters."))

    values |= _settings(keys, ours, notes) | {"front_matter": _front_matter(keys)}
    notes += _without_effect(values["front_matter"])
    uploads = _uploads(source, into, notes)

    def draft(name: str, folder: str = "") -> Draft:
        save = partial(_save, into.actor, name, labelled(title, folder), values, uploads)
        return Draft(name, save, notes, native.scope_in(values), renamed=draft)

    yield draft(name)


def _name(title: str, into: Destination, notes: list[str]) -> str:
    if not title:
        raise ValidationError("It has no name. Add one to its front matter, or import its folder.")
    name = into.skill_names.claim(title, notes)
    if skills_of(into.actor.workspace).filter(name=name, built_in=True).exists():
        notes.append(Cosmetic(f"“{name}” is built in, so this one is “{name}-imported”."))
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
    ours = (key for key in metadata if key.startswith(METADATA_PREFIX) and key != WRAPPED_METADATA)
    return {key.removeprefix(METADATA_PREFIX): _text(metadata, key) for key in ours}


def _description(keys: dict[str, Any], body: str, notes: list[str]) -> str:
    description = one_line(f"{_text(keys, 'description')} {_text(keys, 'when_to_use')}")
    if not description:
        description = one_line(re.split(r"\n\s*\n", re.sub(r"(?m)^#.*", "", body).strip())[0])
        if not description:
            raise Skipped("It has neither a description nor instructions.")
        notes.append(Cosmetic("It has no description, so its first paragraph stands in."))
    if len(description) > MAX_DESCRIPTION:
        notes.append(f"The description was cut to {MAX_DESCRIPTION:,} characters.")
    return description[:MAX_DESCRIPTION].rstrip()


def _front_matter(keys: dict[str, Any]) -> dict[str, Any]:
    """What has no field here, and is kept so that an export can write it back."""
    kept = {key: value for key, value in keys.items() if key not in HAVE_FIELDS}
    if isinstance(metadata := kept.pop("metadata", {}), dict):
        theirs = {k: value for k, value in metadata.items() if not k.startswith(METADATA_PREFIX)}
        metadata = metadata.get(WRAPPED_METADATA, theirs)
    return kept | {"metadata": metadata} if metadata else kept


def _settings(keys: dict[str, Any], ours: dict[str, str], notes: list[str]) -> dict[str, Any]:
    """Only what the file states, so that importing again undoes no admin's choice."""
    settings: dict[str, Any] = {key: ours[key] for key in ("label", *SCOPES) if ours.get(key)}
    if "targets" in ours:
        settings["agent_targets"] = sorted(ours["targets"].split())
    if "enabled" in ours:  # An admin has seen the keys below already.
        settings["enabled"] = ours["enabled"].lower() in YES
    elif _text(keys, "disable-model-invocation").lower() in YES:
        settings["enabled"] = False
        notes.append("It sets disable-model-invocation, so it is not available to agents.")
    elif limit := next(filter(keys.get, LIMITING), None):
        settings["enabled"] = False
        notes.append(
            f"A skill cannot limit tools here, so with “{limit}” it arrives disabled. "
            "Write a rule, then enable it."
        )
    return settings


def _without_effect(kept: dict[str, Any]) -> Iterator[str]:
    if kept.get("allowed-tools"):
        yield "Its allowed-tools approve nothing here. The profile and the rules decide."
    yield from naming("Kept for export, but not obeyed here", filter(kept.get, BEHAVIOUR))
    told = {"allowed-tools", "disable-model-invocation", *BEHAVIOUR}
    yield from mentioning("Kept for export", (key for key in kept if key not in told))


def _uploads(source: Source, into: Destination, notes: list[str]) -> dict[str, Upload] | None:
    """None if SKILL.md came alone, which says nothing of the skill's files."""
    folder = normal_path(source.file.location.parent)
    inside = "" if folder == "." else f"{folder}/"
    below = (
        p.removeprefix(inside)
        for p, f in into.files.items()
        if p.startswith(inside) and recognises(f)
    )
    notes += naming(
        "These are skills of their own, so it lacks their folders", (p for p in below if "/" in p)
    )

    files = source.companions_by_path()
    if len(files) < len(source.companions):
        raise ValidationError("Two of its files would have the same name on some disks.")
    files = {path: file for path, file in files.items() if not is_litter(path)}
    secret = sorted(path for path, file in files.items() if holds_credentials(path, file.content))
    notes += naming("Left out, since every member and agent could read their credentials", secret)
    uploads = {p: Upload(f.content, f.executable) for p, f in files.items() if p not in secret}
    return uploads if files else None


def _save(
    actor: Actor, name: str, title: str, values: dict[str, Any], uploads: dict[str, Upload] | None
) -> Outcome:
    existing = skills_of(actor.workspace).filter(name=name).first()
    if existing is None:
        return native.save(actor, {"name": name, "label": title[:MAX_LABEL], **values}, uploads)

    # Compared as an export writes them, so that importing an export changes nothing.
    current = skill_values(existing) | {
        "description": existing.description or existing.label,
        "instructions": existing.instructions.strip(),
    }
    changed = {key: new for key, new in values.items() if new != current[key]}
    status, notes = native.save(actor, {"name": name, **changed}, uploads)
    if uploads is None and existing.files.exists():
        notes.append(Cosmetic("SKILL.md came alone, so the skill keeps the files that it has."))
    return status, notes


FORMAT = Format(Kind.SKILL, recognises, read, owns_folder=True)
