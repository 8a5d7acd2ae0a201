from governor.learning.rollouts.services import rollout_start
from tests.routes.roles import ADMIN
from tests.support.cast import make_profile

API = {"profiles/{tried}/rollout": {"GET": ADMIN, "POST": ADMIN, "DELETE": ADMIN}}
BODIES = {"profiles/{tried}/rollout": {"changes": {"persona": "New"}, "percent": 20}}


class Subjects:
    @property
    def tried(self):
        return rollout_start(
            self.owner, make_profile(self.owner), {"persona": "New"}, 50
        ).profile.slug
