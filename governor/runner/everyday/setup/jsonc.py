"""Changes to JSON with comments and trailing commas that leave every other character alone."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

Keys = tuple[str | int, ...]

STRING = r'"(?:[^"\\]++|\\.)*+"'
COMMENT = re.compile(rf"{STRING}|(//[^\r\n]*|/\*(?s:.*?)\*/)")
LAST_COMMA = re.compile(rf"{STRING}|[\[{{]\s*+,|(,)(?=\s*+[\]}}])")
GAP = re.compile(r"[\s,:]*")
INDENT = re.compile(r"[ \t]*")
DECODER = json.JSONDecoder()


class Member(NamedTuple):
    key: str | int
    start: int
    """Of its key, if it has one."""
    value: int
    end: int


def parse(text: str) -> Any:
    plain = _plain(text)
    return json.loads(plain) if plain.strip() else {}


def put(text: str, keys: Keys, value: Any) -> str:
    """Replaces what is at `keys`, or adds it at the end of its parent."""
    if not _plain(text).strip():
        text += "\n" * bool(text.strip(" \t") and not text.endswith("\n")) + "{}" + _newline(text)
    parent, members = _parent(text, keys)
    body = text[parent.value : parent.end]
    is_spread = "\n" in (body if members else text.strip()) or not _plain(text).strip("{} \t\r\n")
    if old := _named(members, keys[-1]):
        new = _written(text, value, _indent_at(text, old.start) if is_spread else None)
        return text[: old.value] + new + text[old.end :]

    outer = _indent_at(text, parent.value)
    indent = _indent_at(text, members[-1].start) if members else outer + _unit(text)
    new = _written(text, value, indent if is_spread else None)
    if isinstance(keys[-1], str):
        new = f"{json.dumps(keys[-1], ensure_ascii=False)}: {new}"
    new = (_newline(text) + indent if is_spread else " " * bool(members)) + new
    # After any comment, which belongs to what comes before it.
    at = parent.value + len(body[:-1].rstrip())
    if not members:
        closing = _newline(text) + outer if is_spread and "\n" not in body else ""
        return text[:at] + new + closing + text[at:]
    last = members[-1].end
    if _comma_after(text, last) is not None:
        return f"{text[:at]}{new},{text[at:]}"
    return f"{text[:last]},{text[last:at]}{new}{text[at:]}"


def remove(text: str, keys: Keys) -> str:
    parent, members = _parent(text, keys)
    old = _named(members, keys[-1])
    assert old
    start = len(text[: old.start].rstrip())
    rest = text[old.end : parent.end]
    if _plain(text)[start - 1] == " " and not rest.lstrip(", \t").startswith(("\r", "\n")):
        start = old.start  # That line break may end a comment.
    cuts = [(start, old.end)]
    comma = _comma_after(text, old.end)
    if comma is None and len(members) > 1:
        comma = _comma_after(text, members[-2].end)
    if comma is not None:
        cuts.append((comma, comma + 1))
    if start == parent.value + 1 and not rest[:-1].strip(", \t\r\n"):
        cuts = [(start, parent.end - 1)]
    for first, end in sorted(cuts, reverse=True):
        text = text[:first] + text[end:]
    return text


@lru_cache(maxsize=2)
def _plain(text: str) -> str:
    """Strict JSON, with everything in the same place."""
    try:
        json.loads(text)
    except ValueError:
        return LAST_COMMA.sub(_blanked, COMMENT.sub(_blanked, text))
    return text


def _blanked(found: re.Match[str]) -> str:
    return re.sub("[^\n]", " ", found[1]) if found[1] else found[0]


def _parent(text: str, keys: Keys) -> tuple[Member, list[Member]]:
    plain = _plain(text)
    start = len(plain) - len(plain.lstrip())
    parent: Member | None = Member("", start, start, len(plain.rstrip()))
    for key in keys:
        assert parent
        found, members = parent, list(_members(plain, parent))
        parent = _named(members, key)
    return found, members


def _members(plain: str, parent: Member) -> Iterator[Member]:
    at, index = parent.value + 1, 0
    while (start := _skip(GAP, plain, at)) < parent.end - 1:
        key, value = index, start
        if plain[parent.value] == "{":
            key, at = DECODER.raw_decode(plain, start)
            value = _skip(GAP, plain, at)
        at, index = DECODER.raw_decode(plain, value)[1], index + 1
        yield Member(key, start, value, at)


def _named(members: list[Member], key: str | int) -> Member | None:
    """Of two with one name, clients read the last."""
    return next((member for member in reversed(members) if member.key == key), None)


def _comma_after(text: str, at: int) -> int | None:
    found = re.compile(r"(?:\s|//[^\r\n]*+|(?>/\*(?s:.*?)\*/))*+,").match(text, at)
    return found.end() - 1 if found else None


def _written(text: str, value: Any, indent: str | None) -> str:
    if indent is None:
        return json.dumps(value, ensure_ascii=False)
    lines = json.dumps(value, ensure_ascii=False, indent=_unit(text))
    return lines.replace("\n", _newline(text) + indent)


def _skip(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at


def _indent_at(text: str, at: int) -> str:
    line = text.rfind("\n", 0, at) + 1
    return text[line : _skip(INDENT, text, line)]


def _unit(text: str) -> str:
    found = re.search(r'\n([ \t]+)"', text)
    return found[1] if found else "  "


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"
