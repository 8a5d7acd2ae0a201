"""Every tool that a workspace's runs could be granted."""

from agentsettings.workspaces.models import Workspace
from capabilities.models import ServerTool
from capabilities.tools import Tier, Tool

# The gateway declares these, beside their handlers, when it loads.
builtin_tools: dict[str, Tool] = {}


def tools_of(workspace: Workspace) -> list[Tool]:
    """From the pinned records, and in a stable order, which keeps clients' prompt caches warm."""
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
