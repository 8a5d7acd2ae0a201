"""Adding our entries to the text of a settings file, and taking them out again."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NotRequired, TypedDict

from governor.runner.everyday.setup import jsonc, toml
from governor.runner.everyday.setup.jsonc import Keys

BOM = "\ufeff"
MISSING: Any = object()
# What any install's commands have in them, wherever it is or was.
OUR_COMMAND = re.compile(
    r"agentsettings-hook\.py|governor\.runner\.(hooks\.program|everyday\.bridge)"
)


class Unfit(ValueError):
    """Why a file cannot be changed. It never quotes the file, which may hold secrets."""


class Ours(TypedDict):
    """An `Entry`, as it is stored."""

    client: str
    file: str
    keys: list[str]
    value: Any
    joins_list: bool


class Record(TypedDict):
    """What it takes to undo our changes to one file."""

    entries: list[Ours]
    replaced: list[tuple[list[str], Any]]
    created: list[list[str]]
    """The objects and lists that we made to hold them. `[]` is the file itself."""
    exactly: NotRequired[tuple[str, str]]
    """Only if undoing would change the layout: the digest of its result, and the text to use."""


class Document:
    """A file's text. After each change it is parsed again, to see that nothing else changed."""

    def __init__(self, text: str, name: str) -> None:
        self._syntax = toml if name.endswith(".toml") else jsonc
        self._bom = BOM * text.startswith(BOM)
        self._text = text.removeprefix(BOM)
        if "\0" in text:
            raise Unfit("it is not UTF-8 text")
        try:
            self.data = self._syntax.parse(self._text)
        except (ValueError, RecursionError) as error:
            language = "TOML" if self._syntax is toml else "JSON"
            raise Unfit(f"it is not valid {language}: {error}") from None
        if not isinstance(self.data, dict):
            raise Unfit("it must hold an object")

    @property
    def text(self) -> str:
        return self._bom + self._text

    def get(self, keys: Keys) -> Any:
        value: Any = self.data
        for key in keys:
            try:
                value = value[key]
            except (LookupError, TypeError):
                return MISSING
        return value

    def has(self, entry: Ours) -> bool:
        found = self.get(tuple(entry["keys"]))
        if entry["joins_list"]:
            return isinstance(found, list) and entry["value"] in found
        return bool(found == entry["value"])

    def put(self, keys: Keys, value: Any) -> None:
        parent, key = self.get(keys[:-1]), keys[-1]
        if isinstance(key, int):
            parent.append(value)
        else:
            parent[key] = value
        self._accept(self._syntax.put(self._text, keys, value), keys)

    def remove(self, keys: Keys) -> None:
        del self.get(keys[:-1])[keys[-1]]
        self._accept(self._syntax.remove(self._text, keys), keys)

    def _accept(self, text: str, keys: Keys) -> None:
        with suppress(ValueError):
            data = self._syntax.parse(text)
            if _comparable(data, keys) == _comparable(self.data, keys):
                self._text, self.data = text, data
                return
        raise Unfit(f"{dotted(keys)} is written twice, or in a way that cannot be changed safely")


def add(text: str | None, entries: list[Ours]) -> tuple[str, Record]:
    """None stands for no file."""
    name = entries[0]["file"]
    document = Document(text or "", name)
    record = Record(entries=entries, replaced=[], created=[[]] if text is None else [])
    # Left by an install that we have no record of, as when dotfiles come from another machine.
    for entry in commands_among(entries):
        _take_out(document, entry, record)
    is_untouched = document.text == text
    for at, entry in enumerate(entries):
        # Clients that share a file may want the same key. The first has it.
        rivals = [other["value"] for other in entries[:at] if other["keys"] == entry["keys"]]
        if not (entry["value"] in rivals if entry["joins_list"] else rivals):
            _put_in(document, entry, record)
    if text is not None and is_untouched and (undone := undo(document.text, record)) != text:
        record["exactly"] = (_digest(undone or ""), text)
    return document.text, record


def undo(text: str | None, record: Record) -> str | None:
    if text is None:
        return None
    document = Document(text, record["entries"][0]["file"])
    for entry in reversed(record["entries"]):
        # A file of hooks is void without its version, so that stays if the person added to it.
        if entry["keys"] != ["version"]:
            _take_out(document, entry, record)
    for entry in record["entries"]:
        if entry["keys"] == ["version"] and not _gained_hooks(document, record):
            _take_out(document, entry, record)
    if [] in record["created"] and not document.text.strip("{} \t\r\n"):
        return None
    digest, original = record.get("exactly", ("", ""))
    return original if digest == _digest(document.text) else document.text


def commands_among(entries: list[Ours]) -> list[Ours]:
    """Those that can be told from a person's own settings with no record."""
    return [entry for entry in entries if _is_our_command(entry["value"])]


def dotted(keys: Keys | list[str]) -> str:
    return ".".join(map(str, keys))


def _put_in(document: Document, entry: Ours, record: Record) -> None:
    keys: Keys = tuple(entry["keys"])
    value = entry["value"]
    if document.has(entry):  # The person's own, then, which must stay.
        record["replaced"].append((entry["keys"], value))
        return
    if entry["joins_list"]:
        items = document.get(keys)
        keys += (len(items) if isinstance(items, list) else 0,)

    for depth in range(1, len(keys)):
        found, is_list = document.get(keys[:depth]), isinstance(keys[depth], int)
        if found is MISSING:
            record["created"] += [entry["keys"][:end] for end in range(depth, len(keys))]
            for key in reversed(keys[depth:]):
                value = [value] if isinstance(key, int) else {key: value}
            document.put(keys[:depth], value)
            return
        if not isinstance(found, list if is_list else dict):
            raise Unfit(f"{dotted(keys[:depth])} must be {'a list' if is_list else 'an object'}")

    if not entry["joins_list"] and (old := document.get(keys)) is not MISSING:
        record["replaced"].append((entry["keys"], old))
    document.put(keys, value)


def _take_out(document: Document, entry: Ours, record: Record) -> None:
    keys: Keys = tuple(entry["keys"])
    found, value = document.get(keys), entry["value"]
    replaced = [old for at, old in record["replaced"] if at == entry["keys"]]
    if value in replaced:
        return
    if entry["joins_list"]:
        for place in reversed(list(_places(found, value))):
            _remove(document, keys + place, record)
    elif found is not MISSING and _stands_for(found, value):
        if replaced:
            document.put(keys, replaced[0])
        else:
            _remove(document, keys, record)


def _places(items: Any, value: Any) -> Iterator[Keys]:
    """Where ours are in a list of hooks. A client may have put the person's hook in our group."""
    for at, item in enumerate(items if isinstance(items, list) else []):
        if _stands_for(item, value):
            group = item.get("hooks") if isinstance(item, dict) else None
            inner = list(_places(group, value))
            if group and 0 < len(inner) < len(group):
                yield from ((at, "hooks", *place) for place in inner)
            else:
                yield (at,)


def _remove(document: Document, keys: Keys, record: Record) -> None:
    """With whatever we made only to hold it."""
    while keys[1:] and list(keys[:-1]) in record["created"] and len(document.get(keys[:-1])) == 1:
        keys = keys[:-1]
    document.remove(keys)


def _gained_hooks(document: Document, record: Record) -> bool:
    return ["hooks"] in record["created"] and "hooks" in document.data


def _stands_for(found: Any, value: Any) -> bool:
    """A command is ours even with another install's paths, or a timeout that someone changed."""
    return found == value or (_is_our_command(value) and _is_our_command(found))


def _is_our_command(value: Any) -> bool:
    return bool(OUR_COMMAND.search(json.dumps(value, default=str)))


def _comparable(data: Any, keys: Keys) -> str:
    """In TOML, an emptied table or list of tables may be gone."""

    def pruned(value: Any, keys: Keys) -> Any:
        if not (keys[1:] and isinstance(value, dict) and keys[0] in value):
            return value
        inner = pruned(value[keys[0]], keys[1:])
        rest = {key: item for key, item in value.items() if key != keys[0]}
        return rest | {keys[0]: inner} if inner else rest

    return json.dumps(pruned(data, keys), sort_keys=True, default=str)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()
