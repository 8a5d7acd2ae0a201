from functools import cached_property

from governor.triggers.workflows.definitions import workflow_create
from governor.triggers.workflows.running import workflow_cancel, workflow_start
from tests.routes.roles import (
    ADMIN,
    ADMIN_DIALOG,
    COLLECTION,
    MEMBER,
    MEMBER_DIALOG,
    READ_ONLY,
    RESOURCE,
)

PAGES = {
    "w/{workspace}/workflows": READ_ONLY,
    "w/{workspace}/workflows/new": ADMIN_DIALOG,
    "w/{workspace}/workflows/example": {"POST": ADMIN},
    "w/{workspace}/workflows/runs": READ_ONLY,
    "w/{workspace}/workflows/runs/{workflow_run}": READ_ONLY,
    "w/{workspace}/workflows/runs/{workflow_run}/cancel": {"POST": MEMBER},
    "w/{workspace}/workflows/runs/{stopped_workflow_run}/retry": {"POST": MEMBER},
    "w/{workspace}/workflows/{workflow}/steps": READ_ONLY,
    "w/{workspace}/workflows/{workflow}/edit": ADMIN_DIALOG,
    "w/{workspace}/workflows/{workflow}/delete": ADMIN_DIALOG,
    "w/{workspace}/workflows/{workflow}/start": MEMBER_DIALOG,
}
API = {
    "workflows": COLLECTION,
    "workflows/runs": READ_ONLY,
    "workflows/runs/{workflow_run}": READ_ONLY,
    "workflows/runs/{workflow_run}/cancel": {"POST": MEMBER},
    "workflows/runs/{stopped_workflow_run}/retry": {"POST": MEMBER},
    "workflows/{workflow}": RESOURCE,
    "workflows/{workflow}/runs": {"POST": MEMBER},
}
BODIES = {"workflows/{workflow}/runs": {"task": "Tidy up"}}


class Subjects:
    @cached_property
    def workflow(self):
        return workflow_create(self.owner, name="ship", steps=[{"prompt": "Do it."}]).name

    @property
    def workflow_run(self):
        task = {"project": "default", "task": "Tidy up", "source": "api"}
        return workflow_start(self.holder, self.workflow, **task).pk

    @property
    def stopped_workflow_run(self):
        return workflow_cancel(self.holder, self.workflow_run).pk
