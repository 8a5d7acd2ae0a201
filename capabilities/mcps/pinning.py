"""Recording what a server offers. After the first time, any change waits for an admin."""

import json

from django.utils import timezone

from agentsettings.common.errors import Conflict
from agentsettings.common.validation import is_storable
from agentsettings.workspaces import above, audit
from agentsettings.workspaces.access import Actor, Right, writing
from capabilities.models import Health, McpServer, ServerTool
from capabilities.tools import Definition, Tier, is_same

MAX_NAME_LENGTH = 200
MAX_DEFINITION_BYTES = 256 * 1024


class PinningAction(audit.Action):
    TOOL_ACCEPTED = "mcp.tool_accepted", "accepted the definition of"


def record_discovery(server: McpServer, tools: list[Definition]) -> None:
    """Call this with the workspace locked."""
    is_first = McpServer.objects.filter(pk=server.pk, connected_at=None).exists()
    added, changed = _differences(server, tools, is_first=is_first)
    ServerTool.objects.bulk_create(added)
    columns = ["held_definition", "withdrawn", "tier", "destructive"]
    ServerTool.objects.bulk_update(changed, columns, batch_size=200)
    for tool in [] if is_first else [*added, *changed]:
        above.contents.follow_held_tool(tool)
    if is_first:
        server.connected_at = timezone.now()
        McpServer.objects.filter(pk=server.pk).update(connected_at=server.connected_at)
    left_out = len(tools) - len(_usable(tools))
    detail = f"{left_out} tools were left out: repeated, misnamed or too large." if left_out else ""
    record_health(server.pk, Health.HEALTHY, detail)


def differs_from_record(server: McpServer, tools: list[Definition]) -> bool:
    return any(_differences(server, tools, is_first=False))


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
        if tool.definition is not None and _from_hints(tool.definition) != _from_hints(held):
            _tighten(tool, held)
        changes = audit.changes(tool.definition or {}, held)
        tool.definition, tool.held_definition = held, None
        tool.save()
        audit.record(actor, PinningAction.TOOL_ACCEPTED, tool, changes)
        above.contents.follow_held_tool(tool)


def _differences(
    server: McpServer, tools: list[Definition], *, is_first: bool
) -> tuple[list[ServerTool], list[ServerTool]]:
    """The tools that are new, and the recorded ones that changed. Nothing is saved yet."""
    listed, changed = _usable(tools), []
    for tool in server.tools.all():
        definition = listed.pop(tool.name, None)
        held = None if is_same(definition, tool.definition) else definition
        withdrawn = definition is None
        if not is_same(held, tool.held_definition) or withdrawn != tool.withdrawn:
            tool.held_definition, tool.withdrawn = held, withdrawn
            # Never accepted, so its tier came from the definition that was held before this one.
            if held is not None and tool.definition is None:
                _tighten(tool, held)
            changed.append(tool)

    added = []
    for name, definition in listed.items():
        tool = ServerTool(server=server, name=name)
        tool.tier, tool.destructive = _from_hints(definition)
        setattr(tool, "definition" if is_first else "held_definition", definition)
        added.append(tool)
    return added, changed


def _usable(tools: list[Definition]) -> dict[str, Definition]:
    return {
        tool["name"]: {key: value for key, value in tool.items() if key != "name"}
        for tool in tools
        if 0 < len(tool["name"]) <= MAX_NAME_LENGTH
        and is_storable(tool)
        and len(json.dumps(tool)) <= MAX_DEFINITION_BYTES
    }


def _tighten(tool: ServerTool, definition: Definition) -> None:
    """A server's own hints may tighten how a tool is treated, but never loosen it."""
    tier, destructive = _from_hints(definition)
    tool.tier = tier if tool.tier == Tier.READ else tool.tier
    tool.destructive |= destructive


def _from_hints(definition: Definition) -> tuple[Tier, bool]:
    """A tier and a destructive mark. In MCP, a write is destructive unless it says otherwise."""
    hints = definition.get("annotations", {})
    if hints.get("readOnlyHint"):
        return Tier.READ, False
    return Tier.OPS, hints.get("destructiveHint", True)
