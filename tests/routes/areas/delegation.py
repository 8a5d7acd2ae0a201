from functools import cached_property

from governor.runs.delegation import Request, batch_start
from tests.routes.roles import MEMBER
from tests.support.cast import launch, make_profile

PAGES = {"w/{workspace}/runs/{parent_id}/batches/{batch}/cancel": {"POST": MEMBER}}
API = {"runs/{run_id}/children/claim": {"POST": MEMBER}}


class Subjects:
    @cached_property
    def _parent(self):
        return launch(self.holder, make_profile(self.owner, "Lead", can_delegate=True)).run

    @property
    def parent_id(self):
        return self._parent.pk

    @property
    def batch(self):
        return batch_start(self.holder, self._parent, [Request("a", "explorer", "Look.")], [])
