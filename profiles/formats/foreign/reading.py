"""Steps that every reader of another system's profiles takes."""

import re
from contextlib import suppress
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.validation import parse_json, require_schema
from profiles.formats.reading import Destination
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


def slug_of(title: str, name: str, into: Destination, notes: list[str]) -> str:
    if not title.strip():
        raise ValidationError("The profile is named after its folder. Import the whole folder.")
    return into.profile_slugs.claim(title, notes, name=name)
