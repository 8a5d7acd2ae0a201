"""Changes to TOML that add and remove whole statements, and leave the other lines alone.

tomlkit writes the statements. It is not given the whole file, because it takes the comment above
a table for a part of the table before, and would move or delete it with that one.
"""

import re
import tomllib
from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

import tomlkit

from governor.runner.everyday.setup.jsonc import Keys

STRING = r""""(?:\\.|[^"\\])*+"|'[^']*+'"""
LONG_STRING = r'"""(?:\\.|[^\\])*?"{3,5}' + r"|'''.*?'{3,5}"
TOKEN = re.compile(rf"{LONG_STRING}|{STRING}|#[^\n]*|[][{{}}\n]|\Z", re.DOTALL)
KEY = re.compile(rf"(?:{STRING}|[^=])*+")


class Statement(NamedTuple):
    text: str
    table: Keys
    keys: Keys
    """From the top of the file. Empty for a comment or a blank line."""

    @property
    def is_header(self) -> bool:
        return bool(self.keys) and self.keys == self.table


def parse(text: str) -> Any:
    return tomllib.loads(text)


def put(text: str, keys: Keys, value: Any) -> str:
    """Replaces what is at `keys`, or adds it to its parent."""
    statements = list(_statements(text))
    if (inline := _change_inline(statements, keys, value)) is not None:
        return inline
    if old := [at for at, each in enumerate(statements) if _starts(each.keys, keys)]:
        first = statements[old[0]]
        new = _table(keys, value) if first.is_header else _pair(keys[len(first.table) :], value)
        return _joined(text, statements[: old[0]], new, _without(statements[old[0] :], keys))

    siblings = [
        at
        for at, each in enumerate(statements)
        if each.keys and _starts(each.keys, keys[:-1]) and _starts(keys[:-1], each.table)
    ]
    if _is_table(value) or not (siblings or len(keys) == 1):
        return _joined(text, statements, "\n" * bool(text) + _table(keys, value), [])
    at, table = (siblings[-1] + 1, statements[siblings[-1]].table) if siblings else (0, ())
    return _joined(text, statements[:at], _pair(keys[len(table) :], value), statements[at:])


def remove(text: str, keys: Keys) -> str:
    statements = list(_statements(text))
    if (inline := _change_inline(statements, keys, None)) is not None:
        return inline
    return "".join(each.text for each in _without(statements, keys))


def _statements(text: str) -> Iterator[Statement]:
    table: Keys = ()
    lengths: dict[Keys, int] = {}
    for source in _split(text):
        keys: Keys = ()
        if source.lstrip().startswith("["):
            *parents, name = _names(source)
            for parent in parents:
                keys += (parent,)
                keys += (lengths[keys] - 1,) if keys in lengths else ()
            keys += (name,)
            if source.lstrip().startswith("[["):
                lengths[keys] = lengths.get(keys, 0) + 1
                keys += (lengths[keys] - 1,)
            table = keys
        elif source.strip() and not source.lstrip().startswith("#"):
            keys = (*table, *_names(f"{KEY.findall(source)[0]}= 0"))
        yield Statement(source, table, keys)


def _split(text: str) -> Iterator[str]:
    start = depth = 0
    for token in TOKEN.finditer(text):
        depth += (token[0] in {"[", "{"}) - (token[0] in {"]", "}"})
        if token[0] in {"\n", ""} and not depth and token.end() > start:
            yield text[start : token.end()]
            start = token.end()


def _names(source: str) -> Iterator[str]:
    level = tomllib.loads(source)
    while level and isinstance(level, dict):
        [(name, level)] = level.items()
        yield name


def _change_inline(statements: list[Statement], keys: Keys, value: Any) -> str | None:
    """The new text, if one `key = value` holds `keys`. TOML has no null, so None removes."""
    for at, each in enumerate(statements):
        if each.keys and not each.is_header and _starts(keys, each.keys):
            if value is None and keys == each.keys:
                return None
            document = tomlkit.parse(each.text)
            parent: Any = reduce(getitem, keys[len(each.table) : -1], document)  # type: ignore[arg-type]
            if value is None:
                del parent[keys[-1]]
            elif keys[-1] == len(parent):
                parent.append(_inline(value))
            else:
                parent[keys[-1]] = _inline(value)
            texts = [statement.text for statement in statements]
            return "".join([*texts[:at], document.as_string(), *texts[at + 1 :]])
    return None


def _without(statements: list[Statement], keys: Keys) -> list[Statement]:
    kept: list[Statement] = []
    for each in statements:
        if not _starts(each.keys, keys):
            kept.append(each)
        elif each.is_header and kept and not kept[-1].text.strip():
            kept.pop()
    return kept


def _joined(text: str, before: list[Statement], new: str, after: list[Statement]) -> str:
    head, tail = ("".join(each.text for each in part) for part in (before, after))
    if head and not head.endswith("\n"):
        new = "\n" + new
    return head + new.replace("\n", "\r\n" if "\r\n" in text else "\n") + tail


def _starts(keys: Keys, prefix: Keys) -> bool:
    return keys[: len(prefix)] == prefix


def _is_table(value: Any) -> bool:
    items = value if isinstance(value, list) else [value]
    return bool(items) and all(isinstance(item, dict) for item in items)


def _table(keys: Keys, value: Any) -> str:
    for key in reversed(keys):
        value = [value] if isinstance(key, int) else {key: value}
    return tomlkit.dumps(value)


def _pair(keys: Keys, value: Any) -> str:
    return f"{tomlkit.key(map(str, keys)).as_string()} = {_inline(value).as_string()}\n"


def _inline(value: Any) -> Any:
    array = tomlkit.array()
    array.append(value)
    return array.item(0)
