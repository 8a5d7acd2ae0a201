from agentsettings.workspaces.access import actor_in, members_of
from capabilities.connections.services import personal_secret_put
from capabilities.models import McpServer
from tests.routes.roles import MEMBER, MEMBER_DIALOG, READ_ONLY

PAGES = {
    "w/{workspace}/connections": READ_ONLY,
    "w/{workspace}/connections/{personal_server}/allow": MEMBER_DIALOG,
    "w/{workspace}/connections/{personal_server}/end": MEMBER_DIALOG,
    "w/{workspace}/personal-secrets/{personal_secret}/delete": MEMBER_DIALOG,
}
API = {
    "me/secrets": {"GET": MEMBER, "POST": MEMBER},
    "me/secrets/{personal_secret}": {"DELETE": MEMBER},
}
BODIES = {"me/secrets": {"name": "WIKI_TOKEN", "value": "made-up"}}


class Subjects:
    @property
    def personal_server(self):
        config = {"url": "https://wiki.example/mcp?key=${{ personal.WIKI_TOKEN }}"}
        server, _ = McpServer.objects.get_or_create(
            workspace=self.owner.workspace, name="own-wiki", label="Wiki", config=config
        )
        return server.name

    @property
    def personal_secret(self):
        """Everyone has one of this name, since nobody can reach another's."""
        workspace = self.owner.workspace
        for person in members_of(workspace):
            personal_secret_put(actor_in(person, workspace.slug), "WIKI_TOKEN", "made-up")
        return "WIKI_TOKEN"
