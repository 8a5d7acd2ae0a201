"""Tool search: two tools that stand in for the definitions that a run is not shown up front."""

import asyncio
import json
import re
import threading
from collections.abc import Iterator
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

from django.core.exceptions import ValidationError

from agentsettings.common.autonomy import Effect
from capabilities.inventory import Inventory
from capabilities.ranking import Index, terms_of
from capabilities.tools import Kind, Tier, Tool
from governor.gateway.builtins.registry import builtin, text
from governor.gateway.database import Database
from governor.gateway.sessions import Session
from profiles.policy import decide
from profiles.policy.listing import CALL, SEARCH, TOOL_SEARCH

CALL_NAMES = frozenset({CALL, Tool(CALL, Tier.BASELINE).alias})
NEVER_FOUND = frozenset({SEARCH, CALL})
DEFAULT_FOUND, MAX_FOUND = 5, 20
DEFINITIONS_LENGTH = 30_000
DESCRIPTION_LENGTH = 2_000
NAME_WEIGHT = 3
CAMEL_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")

_indexes: WeakKeyDictionary[Inventory, Index] = WeakKeyDictionary()
_indexing = threading.Lock()


@builtin(
    SEARCH,
    Tier.BASELINE,
    {
        "query": text("A few words about what you need to do, or a tool's exact name.", 200),
        "limit": {"type": "integer", "minimum": 1, "maximum": MAX_FOUND, "default": DEFAULT_FOUND},
    },
    required=["query"],
    needs=TOOL_SEARCH,
)
async def search_tools(
    database: Database, session: Session, query: str, limit: int = DEFAULT_FOUND
) -> dict[str, Any]:
    """Most tools are not listed. Find them and their input schemas here, then use tool.call."""
    matches = await asyncio.to_thread(list, islice(_matches(session, query), int(limit)))
    return _reply(matches)


@builtin(
    CALL,
    Tier.BASELINE,
    {
        "name": text("The tool's name, as tool.search gave it.", 300),
        "arguments": {"type": "object", "additionalProperties": True},
    },
    required=["name"],
    needs=TOOL_SEARCH,
)
def call_tool(session: Session, **call: Any) -> dict[str, Any]:
    """Call a tool that tool.search found, with arguments that fit its input schema."""
    # Any other call has been unwrapped, or has failed this tool's schema.
    raise ValidationError({"name": f"{CALL} cannot call itself."})


def unwrapped(session: Session, name: str, arguments: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The call inside a well-formed `tool.call`, which is then admitted like any other."""
    if name not in CALL_NAMES or TOOL_SEARCH not in session.access.switches:
        return name, arguments
    wrapper = session.inventory.find(name)
    if wrapper is None or wrapper.server_id or not session.reaches(wrapper):
        return name, arguments
    sent: dict[str, Any] = {"arguments": {}} | arguments
    match sent:
        case {"name": str(inner), "arguments": dict(given)} if inner and len(sent) == 2:
            return inner, given
    return name, arguments


def _matches(session: Session, query: str) -> Iterator[Tool]:
    """What the run may call, best first. A tool's exact name finds only that tool."""

    def is_in_reach(tool: Tool) -> bool:
        is_offered = decide(session.access, tool).effect is not Effect.DENY
        return is_offered and session.reaches(tool) and tool.name not in NEVER_FOUND

    inventory = session.inventory
    if (named := inventory.find(query.strip())) and is_in_reach(named):
        yield named
        return
    tools = inventory.of(Kind.TOOL)
    with _indexing:
        if inventory not in _indexes:
            _indexes[inventory] = Index(enumerate(map(_terms_of_tool, tools)))
    scores = _indexes[inventory].scores({*terms_of(query), *_terms_of_name(query)})
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    yield from filter(is_in_reach, map(tools.__getitem__, ranked))


def _terms_of_tool(tool: Tool) -> list[str]:
    prose = f"{tool.definition.get('title', '')} {tool.definition.get('description', '')}"
    return [
        *[*_terms_of_name(tool.name)] * NAME_WEIGHT,
        *terms_of(prose[:DESCRIPTION_LENGTH]),
        *_terms_of_name(_argument_names(tool)),
    ]


def _terms_of_name(name: str) -> Iterator[str]:
    return terms_of(CAMEL_HUMP.sub(" ", name))


def _argument_names(tool: Tool) -> str:
    match tool.definition:
        case {"inputSchema": {"properties": dict(properties)}}:
            return ", ".join(properties)[:DESCRIPTION_LENGTH]
    return ""


def _reply(matches: list[Tool]) -> dict[str, Any]:
    if not matches:
        return {"tools": [], "note": "Nothing matches. Try other words, or a server's name."}
    entries, left_out, room = [], [], DEFINITIONS_LENGTH
    for tool in matches:
        entry = _entry(tool)
        if (length := _length(entry)) <= room:
            entries.append(entry)
            room -= length
        else:
            left_out.append(tool.name)
    note = f"There was no room for {', '.join(left_out)}. Search for one by its name."
    return {"tools": entries} | ({"note": note} if left_out else {})


def _entry(tool: Tool) -> dict[str, Any]:
    description = str(tool.definition.get("description") or "")
    schema = tool.definition.get("inputSchema")
    whole = {"name": tool.name, "description": description, "inputSchema": schema}
    short = whole | {"description": description[:DESCRIPTION_LENGTH]}
    outline = f"Too long to show. Its arguments are: {_argument_names(tool)}"
    fitting = (entry for entry in (whole, short) if _length(entry) <= DEFINITIONS_LENGTH)
    return next(fitting, short | {"inputSchema": {"type": "object", "description": outline}})


def _length(entry: dict[str, Any]) -> int:
    return len(json.dumps(entry, ensure_ascii=False))
