from functools import cached_property

from agentsettings.workspaces.services.teams import team_create, teams_follow_groups
from tests.routes.roles import ADMIN_DIALOG, COLLECTION, OWNER, READ_ONLY, RESOURCE

PAGES = {
    "w/{workspace}/settings/teams": READ_ONLY,
    "w/{workspace}/settings/teams/new": ADMIN_DIALOG,
    "w/{workspace}/settings/teams/{team.pk}/edit": ADMIN_DIALOG,
    "w/{workspace}/settings/teams/{team.pk}/delete": ADMIN_DIALOG,
    "w/{workspace}/settings/members/scim/token": {"GET": OWNER, "POST": OWNER},
    "w/{workspace}/settings/members/scim/turn-off": {"GET": OWNER, "POST": OWNER},
    "scim/v2/{setup_secret}": {},  # Nobody's, without its own token.
}
API = {
    "teams": COLLECTION,
    "teams/{team.name}": RESOURCE,
    "members": {"GET": COLLECTION["GET"]},
    "members/{colleague}": RESOURCE,
}
BODIES = {"members/{colleague}": {"role": "member"}}


class Subjects:
    @cached_property
    def team(self):
        teams_follow_groups(self.owner.user, ["platform"])
        return team_create(self.owner, name="Platform", group="platform")

    @property
    def colleague(self):
        return self.owner.workspace.memberships.get(user=self.user_id).user.email
