from capabilities.models import McpServer
from tests.routes.roles import ADMIN, COLLECTION, READ_ONLY, RESOURCE

ADMIN_ACTION = {"POST": ADMIN}

API = {
    "mcps": COLLECTION,
    "mcps/{mcp}": RESOURCE,
    "mcps/{mcp}/refresh": ADMIN_ACTION,
    "mcps/{mcp}/tools": READ_ONLY,
    "mcps/{mcp}/tools/{mcp_tool}": {"PATCH": ADMIN},
    "mcps/{mcp}/tools/{mcp_tool}/accept": ADMIN_ACTION,
}


class Subjects:
    mcp_tool = "search"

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
