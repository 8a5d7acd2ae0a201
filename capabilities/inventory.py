"""The inventory: every tool, built-in or from an MCP server, that a run could be granted."""

from agentsettings.workspaces.models import Workspace
from capabilities.models import ServerTool
from capabilities.tools import Tier, Tool

# By dotted name. The gateway fills this in when it loads, since it holds the tools' handlers.
builtin_tools: dict[str, Tool] = {}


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
