from tests.routes.roles import MEMBER, READ_ONLY
from tests.support.cast import launch

PAGES = {
    "w/{workspace}/runs": READ_ONLY,
    "w/{workspace}/runs/export": READ_ONLY,
    "w/{workspace}/runs/{run_id}": READ_ONLY,
    "w/{workspace}/runs/{run_id}/cancel": {"POST": MEMBER},
}
API = {
    "runs": {"GET": MEMBER, "POST": MEMBER},
    "runs/{run_id}": READ_ONLY,
    "runs/plan": {"POST": MEMBER},
    "runs/{run_id}/heartbeat": {"POST": MEMBER},
    "runs/{run_id}/fallback": {"POST": MEMBER},
    "runs/{run_id}/resume": {"POST": MEMBER},
    "runs/{run_id}/finish": {"POST": MEMBER},
    "runs/{run_id}/cancel": {"POST": MEMBER},
}
BODIES = {
    "runs/{run_id}/finish": {"status": "failed"},
    "runs/{run_id}/fallback": {"model": "other"},
}


class Subjects:
    @property
    def run_id(self):
        return launch(self.holder, source="local").run.pk
