from functools import cached_property

from governor.learning.proposals import propose
from governor.learning.rollouts.services import rollout_start
from tests.routes.roles import ADMIN, MEMBER, OWNER, READ_ONLY
from tests.support.cast import make_profile

PAGES = {
    "w/{workspace}/settings/profiles/{profile_id}/governor": READ_ONLY,
    "w/{workspace}/settings/profiles/{profile_id}/governor/lift": {"POST": OWNER},
    "w/{workspace}/settings/proposals/{proposal_id}": {"POST": OWNER},
    "w/{workspace}/settings/proposals/{proposal_id}/try": {"GET": OWNER, "POST": OWNER},
    "w/{workspace}/settings/profiles/{tried_id}/rollouts/{rollout_id}/stop": {"POST": ADMIN},
    "w/{workspace}/settings/profiles/{tried_id}/rollouts/{rollout_id}/promote": {"POST": ADMIN},
    "w/{workspace}/runs/{run_id}/rate": {"POST": MEMBER},
}
API = {
    "profiles/{profile}/governor": {"GET": ADMIN},
    "profiles/{profile}/governor/lift": {"POST": OWNER},
    "runs/{run_id}/rate": {"POST": MEMBER},
    "runs/latest/rate": {"POST": MEMBER},
}
BODIES = {"runs/{run_id}/rate": {"success": True}, "runs/latest/rate": {"success": True}}


class Subjects:
    @cached_property
    def tried_id(self):
        return make_profile(self.owner, "Tried").pk

    @property
    def rollout_id(self):
        profile = self.owner.workspace.profiles.get(pk=self.tried_id)
        return rollout_start(self.owner, profile, {"persona": "New"}, 50).pk

    @property
    def proposal_id(self):
        profile = make_profile(self.owner)
        return propose(profile, "edit", {"persona": "New"}, subject="", evidence={"summary": ""}).pk
