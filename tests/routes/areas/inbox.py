from governor.gateway.holds.kinds import ToolApproval
from governor.inbox.services import decision_raise
from tests.routes.roles import ADMIN, READ_ONLY, SETTINGS_FORM
from tests.support.cast import launch

PAGES = {
    "w/{workspace}/inbox": READ_ONLY,
    "w/{workspace}/inbox/count": READ_ONLY,
    "w/{workspace}/inbox/selected": {"POST": ADMIN},
    "w/{workspace}/inbox/{decision_id}": SETTINGS_FORM,
    "w/{workspace}/inbox/{decision_id}/unmasked": {"GET": ADMIN},
}
API = {
    "decisions": READ_ONLY,
    "decisions/{decision_id}": READ_ONLY,
    "decisions/{decision_id}/approve": {"POST": ADMIN},
    "decisions/{decision_id}/reject": {"POST": ADMIN},
}


class Subjects:
    @property
    def decision_id(self):
        run = launch(self.holder).run
        return decision_raise(ToolApproval, "A call", run=run, payload={"tier": "ops"}).pk
