"""The MCP configuration files of Claude, Codex, Copilot, Cursor, Gemini, OpenCode and VS Code."""

import json
import re
import tomllib
from collections.abc import Iterable, Iterator, Sized
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

import json5
from django.core.exceptions import ValidationError

from agentsettings.common.depth import MAX_JSON_DEPTH
from agentsettings.common.validation import require_storable
from profiles.formats.mcp.drafts import ask_draft, server_draft
from profiles.formats.mcp.entries import says_where
from profiles.formats.notes import naming
from profiles.formats.reading import Destination, Draft, Format, Kind, Skipped, Source
from profiles.formats.sources import SourceFile

MAX_SERVERS = 200
# The parser that allows comments is hundreds of times slower than the one that does not.
MAX_COMMENTED_LENGTH = 64 * 1024
USUAL_NAME = re.compile(r"mcp|claude_desktop_config|settings\.json|config\.toml|^opencode\.", re.I)
USUAL_CONTENT = re.compile(rb'mcpServers|mcp_servers|"servers"|"command"|"(http|sse|remote)"')
TABLES = ("mcpServers", "mcp_servers", "servers")
READ_ELSEWHERE = ("permissions", "agent", "agents")
COMMENT = ("_", "$", "//")

_parsed: WeakKeyDictionary[SourceFile, tuple[Any, str]] = WeakKeyDictionary()


def recognises(file: SourceFile) -> bool:
    return file.suffix in {".json", ".jsonc", ".json5", ".toml"} and bool(
        USUAL_NAME.search(file.location.name) or USUAL_CONTENT.search(file.content)
    )


def read(source: Source, into: Destination) -> list[Draft]:
    document = _table(parse(source.file))
    listed = list(_entries(document))
    require_few(listed)
    if not (entries := [(title, entry) for title, entry in listed if not _only_adjusts(entry)]):
        raise Skipped("The file lists no MCP servers.")
    filters = sorted({"allowed", "excluded"} & _table(document.get("mcp")).keys())  # Gemini's
    notes = [f"Not carried over: mcp.{key}. Check it before enabling this." for key in filters]
    drafts = [server_draft(into, title, entry, notes) for title, entry in entries]
    if "developer_instructions" not in document or source.file.location.name == "config.toml":
        known = {*TABLES, *READ_ELSEWHERE, "mcp", "inputs", *(title for title, _ in listed)}
        rest = (key for key in document if key not in known and not key.startswith(COMMENT))
        drafts[0].notes.extend(naming("The file's other settings are not imported", rest))
    asks = [
        ask_draft(into, draft, entry) for draft, (_, entry) in zip(drafts, entries, strict=True)
    ]
    return [*drafts, *filter(None, asks)]


def require_few(servers: Sized) -> None:
    if len(servers) > MAX_SERVERS:
        raise ValidationError(f"The file lists more than {MAX_SERVERS} servers.")


def parse(file: SourceFile) -> Any:
    """Several readers want one file, so it is parsed once. They must not change the result."""
    if (result := _parsed.get(file)) is None:
        try:
            result = _parse(file), ""
        except ValidationError as error:
            result = None, error.messages[0]
        _parsed[file] = result
    document, problem = result
    if problem:
        raise ValidationError(problem)
    return document


def _parse(file: SourceFile) -> Any:
    text, is_toml = file.text(), file.suffix == ".toml"
    if not text.strip():
        return {}
    try:
        document = tomllib.loads(text) if is_toml else _parse_commented_json(text)
    except RecursionError:
        raise ValidationError(f"Nested more than {MAX_JSON_DEPTH} levels deep.") from None
    except ValueError as error:
        cause = str(error).replace("<string>:", "line ")
        raise ValidationError(f"Invalid {'TOML' if is_toml else 'JSON'}: {cause}.") from None
    require_storable(document)
    return document


def _parse_commented_json(text: str) -> Any:
    if len(text) > MAX_COMMENTED_LENGTH:
        return json.loads(text, object_pairs_hook=_without_repeats)
    with suppress(ValueError):
        return json.loads(text, object_pairs_hook=_without_repeats)
    return json5.loads(text, object_pairs_hook=_without_repeats)


def _without_repeats(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Refuses a repeated key. A parser would silently keep the last of two servers."""
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table and table[key] != value and not key.startswith(COMMENT):
            raise ValidationError(f"The file has “{key}” twice. Keep one.")
        table[key] = value
    return table


def _entries(root: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    tables = [
        *(root.get(key) for key in TABLES),
        _table(root.get("mcp")).get("servers"),  # VS Code's settings.json
        {t: entry for t, entry in _table(root.get("mcp")).items() if says_where(entry)},  # OpenCode
        *(_table(p).get("mcpServers") for p in _table(root.get("projects")).values()),  # Claude's
    ]
    # A Claude Code plugin leaves the root key out.
    bare = [value for value in root.values() if isinstance(value, dict)]
    if not any(tables) and all({"command", "url"} & value.keys() for value in bare):
        tables = [{key: value for key, value in root.items() if isinstance(value, dict)}]
    for table in tables:
        for title, entry in _table(table).items():
            is_comment = title.startswith(COMMENT) and not isinstance(entry, dict)
            if not is_comment:
                yield title, entry


def _only_adjusts(entry: Any) -> bool:
    """An agent's or a project's file may only switch a server that is defined elsewhere."""
    switches = {"enabled", "disabled", "enabled_tools", "disabled_tools"}
    return bool(_table(entry)) and entry.keys() <= switches


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


FORMAT = Format(Kind.MCP, recognises, read, shares=True)
