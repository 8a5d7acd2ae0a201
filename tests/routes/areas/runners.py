from governor.runs.runner_tokens import runner_token_issue, runner_tokens
from tests.routes.roles import ADMIN, READ_ONLY, RUNNER

PAGES = {
    "w/{workspace}/settings/runners": READ_ONLY,
    "w/{workspace}/settings/runners/tokens/new": {"GET": ADMIN, "POST": ADMIN},
    "w/{workspace}/settings/runners/tokens/{runner_token_id}/revoke": {"POST": ADMIN},
}
API = {"claims": {"POST": RUNNER}}


class Subjects:
    @property
    def runner_token_id(self):
        runner_token_issue(self.owner, name="Build box", groups=[])
        return runner_tokens(self.owner).first().pk
