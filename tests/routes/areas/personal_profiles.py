from profiles.models import PersonalProfile
from tests.routes.roles import MEMBER, MEMBER_DIALOG, READ_ONLY

MINE = "w/{workspace}/settings/agents/profiles/mine/{personal_profile.pk}"

PAGES = {
    "w/{workspace}/settings/profiles/{profile_id}/mine/new": MEMBER_DIALOG,
    MINE: MEMBER_DIALOG,
    f"{MINE}/delete": MEMBER_DIALOG,
    f"{MINE}/activate": {"POST": MEMBER},
    f"{MINE}/avatar.png": READ_ONLY,
}
API = {
    "me/profiles": {"GET": MEMBER, "POST": MEMBER},
    "me/profiles/{personal_profile.slug}": {"GET": MEMBER, "PATCH": MEMBER, "DELETE": MEMBER},
    "me/profiles/{personal_profile.slug}/resolved": READ_ONLY,
}
BODIES = {"me/profiles": {"name": "Mine", "based_on": "coder"}}


class Subjects:
    @property
    def personal_profile(self):
        workspace = self.owner.workspace
        return PersonalProfile.objects.get_or_create(
            workspace=workspace,
            person=self.holder.user,
            based_on=workspace.profiles.get(slug="coder"),
            slug="quick",
            defaults={"name": "Quick", "color": "#4f46e5", "png": b"png"},
        )[0]
