from capabilities.models import McpServer, ServerTool
from tests.routes.roles import ADMIN, ADMIN_DIALOG, COLLECTION, READ_ONLY, RESOURCE, SETTINGS_FORM

ADMIN_ACTION = {"POST": ADMIN}
SERVER = "w/{workspace}/settings/agents/mcps/{mcp}"

PAGES = {
    "w/{workspace}/settings/agents/mcps": SETTINGS_FORM,
    "w/{workspace}/settings/agents/mcp-groups/{mcp_group}/enable": ADMIN_ACTION,
    "w/{workspace}/settings/agents/mcp-groups/{mcp_group}/disable": ADMIN_ACTION,
    SERVER: READ_ONLY,
    SERVER + "/gains": READ_ONLY,
    SERVER + "/enable": ADMIN_ACTION,
    SERVER + "/disable": ADMIN_ACTION,
    SERVER + "/connect": ADMIN_ACTION,
    SERVER + "/test": ADMIN_ACTION,
    SERVER + "/configure": ADMIN_DIALOG,
    SERVER + "/edit": ADMIN_DIALOG,
    SERVER + "/delete": ADMIN_DIALOG,
    SERVER + "/tools/{mcp_tool_id}": ADMIN_ACTION,
    SERVER + "/tools/{mcp_tool_id}/accept": ADMIN_ACTION,
}
API = {
    "mcps": COLLECTION,
    "mcps/{mcp}": RESOURCE,
    "mcps/{mcp}/refresh": ADMIN_ACTION,
    "mcps/{mcp}/tools": READ_ONLY,
    "mcps/{mcp}/tools/{mcp_tool}": {"PATCH": ADMIN},
    "mcps/{mcp}/tools/{mcp_tool}/accept": ADMIN_ACTION,
}


class Subjects:
    mcp_group, mcp_tool = "custom", "search"

    @property
    def mcp(self):
        """Its address is a secret that does not exist, so no route can contact anything."""
        server = McpServer.objects.create(
            workspace=self.owner.workspace,
            name="wiki",
            label="Wiki",
            config={"url": "${{ secrets.WIKI_URL }}"},
            enabled=False,
        )
        server.tools.create(name=self.mcp_tool, tier="read", held_definition={"inputSchema": {}})
        return server.name

    @property
    def mcp_tool_id(self):
        return ServerTool.objects.get(server__name="wiki").pk
