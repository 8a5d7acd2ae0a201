from governor.learning.proposals import propose
from tests.routes.roles import ADMIN, OWNER, READ_ONLY
from tests.support.cast import make_profile

PAGES = {
    "w/{workspace}/settings/profiles/{profile_id}/governor": READ_ONLY,
    "w/{workspace}/settings/profiles/{profile_id}/governor/lift": {"POST": OWNER},
    "w/{workspace}/settings/proposals/{proposal_id}": {"POST": OWNER},
    "w/{workspace}/runs/{run_id}/rate": {"POST": ADMIN},
}
API = {
    "profiles/{profile}/governor": {"GET": ADMIN},
    "profiles/{profile}/governor/lift": {"POST": OWNER},
    "runs/{run_id}/rate": {"POST": ADMIN},
}
BODIES = {"runs/{run_id}/rate": {"success": True}}


class Subjects:
    @property
    def proposal_id(self):
        profile = make_profile(self.owner)
        return propose(profile, "edit", {"persona": "New"}, subject="", evidence={"summary": ""}).pk
