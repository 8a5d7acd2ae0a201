"""Recording what a server offers.

After the first time, a change to a tool, a prompt or the instructions waits for an admin. Resources
are data that comes and goes, so their list is recorded as it is.
"""

import json
from collections.abc import Iterator
from typing import NamedTuple

from django.utils import timezone

from agentsettings.common.characters import storable
from agentsettings.common.errors import Conflict
from agentsettings.common.validation import is_storable
from agentsettings.workspaces import above, audit
from agentsettings.workspaces.access import Actor, Right, writing
from capabilities.mcps.client.mending import mended_tool
from capabilities.mcps.client.offering import Offering
from capabilities.mcps.personal import is_personal
from capabilities.models import Health, McpServer, ServerTool
from capabilities.tools import Definition, Kind, Tier, is_same

MAX_NAME_LENGTH = 200
MAX_DEFINITION_BYTES = 256 * 1024
# For a server's resources, and again for its templates.
MAX_RESOURCES, MAX_RESOURCES_BYTES = 1_000, 512 * 1024
MAX_PROBLEMS, MAX_PROBLEM_LENGTH = 100, 500
OTHER_TOOLS = "*"
"""While a record of this name is switched off, so is each new tool that the server lists."""


class PinningAction(audit.Action):
    TOOL_ACCEPTED = "mcp.tool_accepted", "accepted the definition of"


class _Listing(NamedTuple):
    """The part of an offering that can be recorded, and what to say of the rest."""

    definitions: dict[tuple[Kind, str], Definition]
    problems: list[str]
    unread: frozenset[Kind]


def record_discovery(server: McpServer, offering: Offering) -> None:
    """Call this with the workspace locked."""
    listing = _listing(server, offering)
    row = McpServer.objects.filter(pk=server.pk)
    is_first = row.filter(connected_at=None).exists()
    added, changed = _differences(server, listing, is_first=is_first)
    ServerTool.objects.bulk_create(added)
    columns = ["definition", "held_definition", "withdrawn", "tier", "destructive"]
    ServerTool.objects.bulk_update(changed, columns, batch_size=150)
    for tool in [] if is_first else [*added, *changed]:
        above.contents.follow_held_tool(tool)
    if is_first:
        server.connected_at = timezone.now()
        row.update(connected_at=server.connected_at)
    server.problems = listing.problems
    row.update(problems=listing.problems)
    record_health(server.pk, Health.HEALTHY)


def differs_from_record(server: McpServer, offering: Offering) -> bool:
    listing = _listing(server, offering)
    return listing.problems != server.problems or any(_differences(server, listing, is_first=False))


def record_health(server_id: int, health: Health, detail: str = "") -> None:
    McpServer.objects.filter(pk=server_id).update(
        health=health, health_detail=detail, checked_at=timezone.now()
    )


def tool_accept(actor: Actor, tool: ServerTool, seen: Definition | None = None) -> None:
    """`seen` is the definition that the admin was shown, which must still be the held one."""
    with writing(actor, Right.MANAGE):
        tool.refresh_from_db()
        held = tool.held_definition
        if held is None:
            raise Conflict(f"{tool} has no change to accept.")
        if seen is not None and not is_same(seen, held):
            raise Conflict(f"{tool} has changed again. Look at it once more.")
        pinned = tool.definition
        if pinned is not None and _from_hints(tool, pinned) != _from_hints(tool, held):
            _tighten(tool, held)
        changes = audit.changes(pinned or {}, held)
        tool.definition, tool.held_definition = held, None
        tool.save()
        audit.record(actor, PinningAction.TOOL_ACCEPTED, tool, changes)
        above.contents.follow_held_tool(tool)


def require_pinnable(name: str, definition: Definition) -> None:
    """For a definition that comes from a file, and not from the server."""
    if why := _why_left_out(name, definition):
        raise Conflict(f"“{name:.80}” cannot be pinned: {why}.")


def _differences(
    server: McpServer, listing: _Listing, *, is_first: bool
) -> tuple[list[ServerTool], list[ServerTool]]:
    """The records that are new, and those that changed. Nothing is saved yet."""
    listed, changed = dict(listing.definitions), []
    is_partial = is_personal(server)  # Other people may be offered what this one is not.
    for tool in server.tools.exclude(kind__in=listing.unread):
        definition = listed.pop((Kind(tool.kind), tool.name), None)
        if definition is None and is_partial:
            continue
        news = None if is_same(definition, tool.definition) else definition
        withdrawn = definition is None
        if is_same(news, tool.held_definition) and withdrawn == tool.withdrawn:
            continue
        tool.withdrawn = withdrawn
        if tool.kind == Kind.RESOURCES or _is_only_mended(tool, news):
            tool.definition, tool.held_definition = definition, None
        else:
            tool.held_definition = news
            # Never accepted, so its tier came from the definition that was held before this one.
            if news is not None and tool.definition is None:
                _tighten(tool, news)
        changed.append(tool)

    added = []
    is_closed = server.tools.filter(kind=Kind.TOOL, name=OTHER_TOOLS, enabled=False).exists()
    for (kind, name), definition in listed.items():
        tool = ServerTool(server=server, kind=kind.value, name=name)
        tool.tier, tool.destructive = _from_hints(tool, definition)
        tool.enabled = not (is_closed and kind is Kind.TOOL)
        is_held = not is_first and kind is not Kind.RESOURCES
        setattr(tool, "held_definition" if is_held else "definition", definition)
        added.append(tool)
    return added, changed


def _is_only_mended(tool: ServerTool, listed: Definition | None) -> bool:
    """An earlier release pinned some tools with faults that are now mended on arrival."""
    pinned = tool.definition
    return tool.kind == Kind.TOOL and pinned is not None and is_same(listed, mended_tool(pinned))


def _listing(server: McpServer, offering: Offering) -> _Listing:
    if server.beside_agent:  # The launcher's relay passes on only tools.
        offering = Offering(tools=offering.tools, problems=offering.problems)
    definitions, problems = {}, list(offering.problems)
    for kind, name, definition in _pinned(offering):
        if why := _why_left_out(name, definition):
            what = "instructions were" if kind is Kind.INSTRUCTIONS else f"{kind} “{name:.80}” was"
            problems.append(f"The {what} left out: {why}.")
        else:
            definitions[kind, name] = definition
    if offering.has_resources or offering.resources or offering.resource_templates:
        shared = [] if is_personal(server) else offering.resources  # Each person lists their own.
        definitions[Kind.RESOURCES, Kind.RESOURCES.value] = {
            "resources": _within_limits("resource", shared, problems),
            "resourceTemplates": _within_limits("template", offering.resource_templates, problems),
        }
    read = {key: each for key, each in definitions.items() if key[0] not in offering.unread}
    # What was wrong with a list that has not been read again may still be so.
    earlier = server.problems if offering.unread else []
    return _Listing(read, _fitted([*earlier, *problems]), offering.unread)


def _fitted(problems: list[str]) -> list[str]:
    unique = list(dict.fromkeys(storable(each[:MAX_PROBLEM_LENGTH]) for each in problems))
    return unique if len(unique) <= MAX_PROBLEMS else [*unique[:MAX_PROBLEMS], "And more."]


def _pinned(offering: Offering) -> Iterator[tuple[Kind, str, Definition]]:
    for kind, items in ((Kind.TOOL, offering.tools), (Kind.PROMPT, offering.prompts)):
        for item in items:
            yield kind, item["name"], {key: value for key, value in item.items() if key != "name"}
    if offering.instructions.strip():
        yield Kind.INSTRUCTIONS, Kind.INSTRUCTIONS.value, {"text": offering.instructions}


def _why_left_out(name: str, definition: Definition) -> str:
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        return f"a name has 1 to {MAX_NAME_LENGTH} characters"
    if not is_storable(name) or not is_storable(definition):
        return "a NUL, a broken character or very deep nesting cannot be stored"
    if len(json.dumps(definition)) > MAX_DEFINITION_BYTES:
        return f"the limit for one definition is {MAX_DEFINITION_BYTES // 1024} KB"
    return ""


def _within_limits(noun: str, items: list[Definition], problems: list[str]) -> list[Definition]:
    """The first items that fit. What is left out is added to `problems`."""
    kept: list[Definition] = []
    room = MAX_RESOURCES_BYTES
    for position, item in enumerate(items):
        if why := _why_left_out(noun, item):
            address = item.get("uri") or item.get("uriTemplate")
            problems.append(f"The {noun} “{address!s:.80}” was left out: {why}.")
            continue
        room -= len(json.dumps(item))
        if room < 0 or len(kept) == MAX_RESOURCES:
            problems.append(
                f"The last {len(items) - position:,} of {len(items):,} {noun}s were left out: the "
                f"limit is {MAX_RESOURCES:,}, or {MAX_RESOURCES_BYTES // 1024} KB in all."
            )
            break
        kept.append(item)
    return kept


def _tighten(tool: ServerTool, definition: Definition) -> None:
    """A server's own hints may tighten how a tool is treated, but never loosen it."""
    tier, destructive = _from_hints(tool, definition)
    tool.tier = tier if tool.tier == Tier.READ else tool.tier
    tool.destructive |= destructive


def _from_hints(tool: ServerTool, definition: Definition) -> tuple[Tier, bool]:
    """A tier and a destructive mark. In MCP, a write is destructive unless it says otherwise."""
    hints = definition.get("annotations")
    hints = hints if isinstance(hints, dict) else {}
    if tool.kind != Kind.TOOL or hints.get("readOnlyHint") is True:
        return Tier.READ, False
    return Tier.OPS, hints.get("destructiveHint") is not False
