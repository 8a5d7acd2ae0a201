"""Steps that every reader of another system's profiles takes."""

import re
from contextlib import suppress
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.text import derive_slug, one_line
from agentsettings.validation import parse_json, require_schema
from profiles.catalog import Catalog
from profiles.formats.model_choice import AUTO, fixed_to, unmapped
from profiles.formats.sources import SourceFile
from profiles.schemas import Schema

SKILL_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")


def peek(file: SourceFile) -> dict[str, Any] | None:
    """The file's JSON object, or None if it is broken."""
    with suppress(ValidationError):
        document = parse_json(file.text())
        return document if isinstance(document, dict) else None
    return None


def load(file: SourceFile, schema: Schema) -> dict[str, Any]:
    document: dict[str, Any] = parse_json(file.text())
    require_schema(document, schema)
    return document


def folder_name(file: SourceFile) -> str:
    """A zip of a folder's contents stands for the folder."""
    return re.sub(r"(?i)\.zip$", "", file.location.parent.name)


def slug_of(name: str) -> str:
    if not name.strip():
        raise ValidationError("The profile is named after its folder. Import the whole folder.")
    return derive_slug(name, fallback="profile")


def model_values(wanted: str | None, catalog: Catalog, notes: list[str]) -> dict[str, Any]:
    """`wanted` is a display name or an id, with or without a provider in front."""
    wanted = one_line(wanted or "")
    if not wanted:
        return dict(AUTO)
    current = [entry for entry in catalog.entries() if not entry.retired]
    for spelling in map(_folded, [wanted, wanted.partition("/")[2]]):
        for entry in current:
            if spelling and spelling in {_folded(entry.model_id), _folded(entry.label)}:
                if entry.model_id != wanted:
                    notes.append(f"The model “{wanted}” became {entry.model_id}.")
                return fixed_to(entry)
    return unmapped(wanted)


def _folded(model: str) -> str:
    return model.casefold().replace(" ", "-")
