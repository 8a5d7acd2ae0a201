from agentsettings.workspaces.audit import Action


class ServerAction(Action):
    CREATED = "mcp.created", "added MCP server"
    UPDATED = "mcp.updated", "updated MCP server"
    CONNECTED = "mcp.connected", "asked to connect MCP server"
    ENABLED = "mcp.enabled", "enabled MCP server"
    DISABLED = "mcp.disabled", "disabled MCP server"
    DELETED = "mcp.deleted", "deleted MCP server"
    TOOL_UPDATED = "mcp.tool_updated", "updated tool"
