"""The inventory: every tool, built-in or from an MCP server, that a run could be granted."""

from collections.abc import Iterable, Sequence

from agentsettings.workspaces.models import Workspace
from capabilities.models import ServerTool
from capabilities.tools import Kind, Tier, Tool

# By dotted name. The gateway fills this in when it loads, since it holds the tools' handlers.
builtin_tools: dict[str, Tool] = {}


class Inventory:
    """A workspace's tools at one moment, with its servers' prompts, resources and instructions."""

    def __init__(self, everything: Iterable[Tool]) -> None:
        ordered = sorted(everything, key=lambda each: each.name)
        self._by_kind = {kind: [each for each in ordered if each.kind is kind] for kind in Kind}
        self._by_name = {(t.kind, name): t for t in ordered for name in (t.alias, t.name)}

    def of(self, kind: Kind) -> Sequence[Tool]:
        """Sorted by name."""
        return self._by_kind[kind]

    def find(self, name: str, kind: Kind = Kind.TOOL) -> Tool | None:
        """By its dotted name, or its alias."""
        return self._by_name.get((kind, name))


def inventory_of(workspace: Workspace) -> Inventory:
    return Inventory(tools_of(workspace))


def tools_of(workspace: Workspace) -> list[Tool]:
    """Read from the pinned definitions. The order is stable, to keep prompt caches warm."""
    records = ServerTool.objects.filter(
        server__workspace=workspace, server__enabled=True, withdrawn=False
    )
    upstream = map(as_tool, records.select_related("server").defer("server__config"))
    return sorted([*builtin_tools.values(), *upstream], key=lambda tool: tool.name)


def as_tool(record: ServerTool) -> Tool:
    return Tool(
        str(record),
        Tier(record.tier),
        record.definition or {},
        record.destructive,
        server_id=record.server_id,
        unavailable=_why_unavailable(record),
        beside_agent=record.server.beside_agent,
    )


def _why_unavailable(record: ServerTool) -> str:
    if not record.enabled:
        return "turned off on its server's page"
    if record.held_definition is not None:
        return "held until an admin accepts its new definition"
    return ""
