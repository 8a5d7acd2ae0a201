"""Markdown with YAML front matter, as people write it."""

import json
import re
from collections.abc import Iterable
from typing import Any

import yaml
from django.core.exceptions import ValidationError

from agentsettings.common.text import one_line
from agentsettings.common.validation import require_storable

MAX_FRONT_MATTER = 64 * 1024
MAX_EXPANDED = 4 * MAX_FRONT_MATTER
OPENING = re.compile(r"\s*---[^\S\n]*\n")
CLOSING = re.compile(r"^---[^\S\n]*$", re.MULTILINE)
# The examples in a description have lines that start like this, often with no indent.
EXAMPLE_WORDS = re.compile(r"Context|Examples?|[Uu]ser|[Aa]ssistant|[Cc]ommentary")
ENTRY_START = re.compile(r"""^(?=["']?[A-Za-z_][\w-]*["']?[ \t]*:)""", re.MULTILINE)
COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
COLOURED = "The front matter has terminal colour codes. Save the file without them."
PROSE_KEYS = {"description", "when_to_use"}
LIMIT_LINE = re.compile(r"(?i)\n[^\S\n]*([\w-]*tools|permission\w*|readonly)[^\S\n]*[:=\uff1a]")


def split(text: str) -> tuple[dict[str, Any], str] | None:
    """The front matter and the body, or None if there is no front matter.

    Every scalar is a string, so a name such as `no` or `1.10` stays as written.
    """
    opening = OPENING.match(text)
    if opening is None:
        if OPENING.match(COLOUR_CODE.sub("", text[:200])):
            raise ValidationError(COLOURED)
        return None
    closing = CLOSING.search(text, opening.end())
    if closing is None:
        raise ValidationError("The front matter has no closing --- line.")
    source = text[opening.end() : closing.start()]
    if len(source) > MAX_FRONT_MATTER:
        raise ValidationError("The front matter is over 64 KB.")
    _require_visible_keys(source)
    before, *entries = ENTRY_START.split(source)
    entries = [_with_prose_quoted(entry) for entry in _with_examples_joined(entries)]
    keys = _mapping(before + "".join(entries))
    if keys is None:
        keys = _entry_by_entry(before, entries)
    _require_bounded(keys)
    require_storable(keys)  # A YAML escape such as \0 can add what the text itself could not hold.
    return keys, text[closing.end() :].strip()


def _require_visible_keys(source: str) -> None:
    """A key with such a character would pass for more of the line above, and have no effect."""
    if COLOUR_CODE.search(source):
        raise ValidationError(COLOURED)
    for key in re.findall(r"^[^\s:#]+(?=[ \t]*:)", source, re.MULTILINE):
        shown = "".join(filter(str.isprintable, key))
        if shown != key and ENTRY_START.match(f"{shown}:"):
            raise ValidationError(f"“{shown}” has an invisible character. Type that key again.")


def _with_examples_joined(entries: list[str]) -> list[str]:
    """Joins lines such as “User: …” to the description above them. They are not keys.

    They are never joined to another key: after `tools`, their words would be read as more tools.
    """
    joined: list[str] = []
    for entry in entries:
        follows_prose = joined and joined[-1].partition(":")[0].strip() in PROSE_KEYS
        if follows_prose and EXAMPLE_WORDS.fullmatch(entry.partition(":")[0]):
            joined[-1] += entry
        else:
            joined.append(entry)
    return joined


def _with_prose_quoted(entry: str) -> str:
    """Left bare, YAML would cut a sentence at “ #”, and take a leading “!” or “&” for markup."""
    key, _, rest = entry.partition(":")
    key, lines = key.strip(), rest.strip().split("\n")
    is_prose = key in PROSE_KEYS or (key == "name" and re.search(r"#\S", rest))
    if not is_prose or lines[0].startswith(('"', "'", "|", ">")):
        return entry
    _require_no_limit_in(key, rest)
    while len(lines) > 1 and lines[-1][:1] in {"#", ""}:
        lines.pop()
    return f"{key}: {json.dumps(one_line(' '.join(lines)), ensure_ascii=False)}\n"


def _mapping(source: str) -> dict[str, Any] | None:
    try:
        loaded = yaml.load(source, _Loader)
    except (yaml.YAMLError, RecursionError):
        return None
    return loaded if isinstance(loaded, dict) else None


def _entry_by_entry(before: str, entries: list[str]) -> dict[str, Any]:
    """One value that is not valid YAML must not take the other keys with it."""
    if not entries or re.sub(r"#.*", "", before).strip():
        raise ValidationError("The front matter is not a list of “key: value” lines.")
    pairs: list[tuple[str, Any]] = []
    for entry in entries:
        if parsed := _mapping(entry):
            pairs += parsed.items()
        else:
            key, _, rest = entry.partition(":")
            _require_no_limit_in(key, rest)
            pairs.append((key.strip("\"' \t"), one_line(re.sub(r"\A *[|>][+-]? *\n", "", rest))))
    _require_once(key for key, _ in pairs)
    return dict(pairs)


class _Loader(yaml.BaseLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        _require_once(key.value for key, _ in node.value)
        return mapping


def _require_no_limit_in(key: str, text: str) -> None:
    """A mistyped `tools` line that passed for more text would leave the agent with every tool."""
    if limit := LIMIT_LINE.search(text):
        raise ValidationError(
            f"The “{limit[1]}” line reads as part of “{key}”. Write “{limit[1]}:” with no indent."
        )


def _require_once(keys: Iterable[str]) -> None:
    """Refuses a repeated key. YAML would keep the last, though the first may be stricter."""
    seen = set()
    for key in keys:
        if key in seen and not EXAMPLE_WORDS.fullmatch(key):
            raise ValidationError(f"The front matter has “{key}” twice. Keep one.")
        seen.add(key)


def _require_bounded(keys: dict[str, Any]) -> None:
    """With YAML's aliases, a few lines can expand to an enormous value."""
    waiting: list[Any] = [keys]
    size = 0
    while waiting:
        value = waiting.pop()
        size += len(value)
        if size > MAX_EXPANDED:
            raise ValidationError("With its aliases written out, the front matter is too large.")
        if not isinstance(value, str):
            waiting += [*value, *value.values()] if isinstance(value, dict) else value
