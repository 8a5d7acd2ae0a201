"""Markdown with YAML front matter, as people write it."""

import re
from typing import Any

import yaml
from django.core.exceptions import ValidationError

from agentsettings.text import one_line
from agentsettings.validation import require_storable

MAX_FRONT_MATTER = 64 * 1024
MAX_EXPANDED = 4 * MAX_FRONT_MATTER
OPENING = re.compile(r"\s*---[^\S\n]*\n")
CLOSING = re.compile(r"^---[^\S\n]*$", re.MULTILINE)
ENTRY_START = re.compile(r"""^(?=["']?[A-Za-z_][\w-]*["']?[ \t]*:)""", re.MULTILINE)


def split(text: str) -> tuple[dict[str, Any], str] | None:
    """The front matter and the body, or None if there is no front matter.

    Every scalar is a string, so a name such as `no` or `1.10` stays as written.
    """
    opening = OPENING.match(text)
    if opening is None:
        return None
    closing = CLOSING.search(text, opening.end())
    if closing is None:
        raise ValidationError("The front matter has no closing --- line.")
    source = text[opening.end() : closing.start()]
    if len(source) > MAX_FRONT_MATTER:
        raise ValidationError("The front matter is over 64 KB.")
    keys = _mapping(source)
    if keys is None:
        keys = _entry_by_entry(source)
    _require_bounded(keys)
    require_storable(keys)  # An escape can spell what the file's own text may not hold.
    return keys, text[closing.end() :].strip()


def _require_bounded(keys: dict[str, Any]) -> None:
    """YAML's aliases let a few lines stand for a value without end."""
    waiting: list[Any] = [keys]
    size = 0
    while waiting:
        value = waiting.pop()
        size += len(value)
        if size > MAX_EXPANDED:
            raise ValidationError("With its aliases written out, the front matter is too large.")
        if not isinstance(value, str):
            waiting += [*value, *value.values()] if isinstance(value, dict) else value


def _mapping(source: str) -> dict[str, Any] | None:
    try:
        loaded = yaml.load(source, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return None
    return loaded if isinstance(loaded, dict) else None


def _entry_by_entry(source: str) -> dict[str, Any]:
    """An unquoted colon in a description is common, and must not take the other keys with it."""
    keys: dict[str, Any] = {}
    for entry in ENTRY_START.split(source)[1:]:
        key, _, rest = entry.partition(":")
        keys |= _mapping(entry) or {key.strip("\"' \t"): one_line(rest)}
    if not keys:
        raise ValidationError("The front matter is not a list of “key: value” lines.")
    return keys
