from agentsettings.common.vault import encrypt
from agentsettings.workspaces.access import members_of
from capabilities.models import McpServer
from tests.routes.roles import ADMIN_DIALOG, ANYONE, MEMBER, READ_ONLY

SERVER = "w/{workspace}/settings/agents/mcps/{oauth_server}"

PAGES = {
    SERVER + "/who-signs-in": ADMIN_DIALOG,
    SERVER + "/sign-in": {"POST": MEMBER},
    SERVER + "/signed-in": READ_ONLY,
    SERVER + "/sign-out": {"POST": MEMBER},
    SERVER + "/client.json": {"GET": ANYONE},
}


class Subjects:
    @property
    def oauth_server(self):
        """Its address is a secret that does not exist, so no route can contact anything."""
        workspace = self.owner.workspace
        server, is_new = McpServer.objects.get_or_create(
            workspace=workspace,
            name="notes",
            label="Notes",
            config={"url": "${{ secrets.NOTES_URL }}"},
            defaults={"sign_in": "person"},
        )
        for person in members_of(workspace) if is_new else ():
            server.oauth_grants.create(workspace=workspace, person=person, ciphertext=encrypt("{}"))
        return server.name
