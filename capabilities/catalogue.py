"""Every tool that a workspace's runs could be granted."""

from agentsettings.workspaces.models import Workspace
from capabilities.tools import Tool

# The gateway declares these, beside their handlers, when it loads.
builtin_tools: dict[str, Tool] = {}


def tools_of(workspace: Workspace) -> list[Tool]:
    """In a stable order, which keeps clients' prompt caches warm."""
    return sorted(builtin_tools.values(), key=lambda tool: tool.name)
