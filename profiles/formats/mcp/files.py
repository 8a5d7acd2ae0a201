"""The MCP configuration files of Claude Code, Claude Desktop, VS Code, Cursor, Gemini and Codex."""

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import json5
from django.core.exceptions import ValidationError

from agentsettings.validation import MAX_JSON_DEPTH, require_storable
from profiles.formats.mcp.drafts import server_draft
from profiles.formats.reading import Destination, Draft, Format, Skipped, Source
from profiles.formats.report import Kind
from profiles.formats.sources import SourceFile

MAX_SERVERS = 200
# The parser that allows comments is hundreds of times slower than the one that does not.
MAX_COMMENTED_LENGTH = 64 * 1024
USUAL_NAME = re.compile(r"mcp|claude_desktop_config|settings\.json|config\.toml", re.IGNORECASE)
USUAL_CONTENT = re.compile(rb'mcpServers|mcp_servers|"servers"|"command"|"(http|sse)"')


def recognises(file: SourceFile) -> bool:
    return file.suffix in {".json", ".jsonc", ".json5", ".toml"} and bool(
        USUAL_NAME.search(file.location.name) or USUAL_CONTENT.search(file.content)
    )


def read(source: Source, into: Destination) -> list[Draft]:
    document = _table(_parse(source.file))
    entries = list(_entries(document))
    if not entries:
        raise Skipped("The file lists no MCP servers.")
    if len(entries) > MAX_SERVERS:
        raise ValidationError(f"The file lists more than {MAX_SERVERS} servers.")
    filters = sorted({"allowed", "excluded"} & _table(document.get("mcp")).keys())  # Gemini's
    notes = [f"Not carried over: mcp.{key}. Check it before enabling this." for key in filters]
    return [server_draft(into.actor, title, entry, notes) for title, entry in entries]


FORMAT = Format(Kind.MCP, recognises, read)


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
        return json.loads(text)
    with suppress(ValueError):
        return json.loads(text)
    return json5.loads(text)


def _entries(root: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    tables = [
        *(root.get(key) for key in ("mcpServers", "mcp_servers", "servers")),
        _table(root.get("mcp")).get("servers"),  # VS Code's settings.json
        *(_table(p).get("mcpServers") for p in _table(root.get("projects")).values()),  # Claude's
    ]
    # A Claude Code plugin leaves the root key out.
    bare = [value for value in root.values() if isinstance(value, dict)]
    if not any(tables) and all({"command", "url"} & value.keys() for value in bare):
        tables = [{key: value for key, value in root.items() if isinstance(value, dict)}]
    for table in tables:
        for title, entry in _table(table).items():
            is_comment = title.startswith(("_", "$", "//")) and not isinstance(entry, dict)
            if not is_comment:
                yield title, entry


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
