from governor.triggers.backlog import item_create
from governor.triggers.models import SlackApp
from tests.routes.roles import ADMIN, ADMIN_DIALOG, ANYONE, MEMBER, MEMBER_DIALOG, READ_ONLY

PAGES = {
    "w/{workspace}/terminal": MEMBER_DIALOG,
    "w/{workspace}/runs/{run_id}/follow-up": {"POST": MEMBER},
    "w/{workspace}/runs/new": MEMBER_DIALOG,
    "w/{workspace}/backlog": READ_ONLY,
    "w/{workspace}/backlog/{backlog_project}/new": MEMBER_DIALOG,
    "w/{workspace}/backlog/{item_id}/edit": MEMBER_DIALOG,
    "w/{workspace}/backlog/{item_id}/mark": {"POST": MEMBER},
    "w/{workspace}/backlog/{item_id}/done": {"POST": MEMBER},
    "w/{workspace}/backlog/{item_id}/delete": MEMBER_DIALOG,
    "w/{workspace}/backlog/{item_id}/dispatch": MEMBER_DIALOG,
    "w/{workspace}/chat/slack": {"POST": ANYONE},  # It goes by signature, not by role.
    "w/{workspace}/settings/slack": READ_ONLY,
    "w/{workspace}/settings/slack/secret": ADMIN_DIALOG,
    "w/{workspace}/settings/slack/disconnect": {"POST": ADMIN},
    "w/{workspace}/settings/slack/link": MEMBER_DIALOG,
    "w/{workspace}/settings/slack/links/{slack_link_id}/delete": {"POST": MEMBER},
}
API = {
    "backlog": {"GET": MEMBER, "POST": MEMBER},
    "backlog/{item_id}": {"GET": MEMBER, "PATCH": MEMBER, "DELETE": MEMBER},
    "backlog/{item_id}/dispatch": {"POST": MEMBER},
    "slack-links": READ_ONLY,
}


class Subjects:
    backlog_project = "default"

    @property
    def item_id(self):
        return item_create(self.owner, project="default", title="Tidy up").pk

    @property
    def slack_link_id(self):
        app = SlackApp.objects.create(workspace=self.owner.workspace)
        return app.links.create(person=self.holder.user, team_id="T1", user_id="U1").pk
