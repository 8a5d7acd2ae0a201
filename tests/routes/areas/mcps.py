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
    SERVER + "/audience": ADMIN_ACTION,
    SERVER + "/connect": ADMIN_DIALOG,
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
    "mcps/{mcp}/prompts": READ_ONLY,
    "mcps/{mcp}/prompts/{mcp_prompt}": {"PATCH": ADMIN},
    "mcps/{mcp}/prompts/{mcp_prompt}/accept": ADMIN_ACTION,
    "mcps/{mcp}/instructions": READ_ONLY | {"PATCH": ADMIN},
    "mcps/{mcp}/instructions/accept": ADMIN_ACTION,
    "mcps/{mcp}/resources": READ_ONLY | {"PATCH": ADMIN},
}


class Subjects:
    mcp_group, mcp_tool, mcp_prompt = "custom", "search", "summarise"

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
        for kind, name in {"prompt": self.mcp_prompt, "instructions": "instructions"}.items():
            server.tools.create(kind=kind, name=name, tier="read", held_definition={"text": "Hi."})
        server.tools.create(kind="resources", name="resources", tier="read", definition={})
        return server.name

    @property
    def mcp_tool_id(self):
        return ServerTool.objects.get(server__name="wiki", kind="tool").pk
