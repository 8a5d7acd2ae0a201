"""A backup does not know what happened after it, so what it shows as about to happen must not."""

from collections.abc import Callable

from django.contrib.sessions.models import Session
from django_tasks_db.models import DBTaskResult

from agentsettings.workspaces.audit import WorkspaceAction, record_in
from agentsettings.workspaces.models import Workspace

# Apps add what calls off their own pending work. Each runs in the transaction that restores.
on_restored: list[Callable[[], None]] = []


def record_restore(backed_up_at: str) -> None:
    for workspace in Workspace.objects.all():
        detail = {"backed_up_at": backed_up_at}
        record_in(workspace, "system", WorkspaceAction.WORKSPACE_RESTORED, workspace, detail)


def call_off_pending_work() -> None:
    Session.objects.all().delete()
    DBTaskResult.objects.filter(finished_at=None).delete()
    for call_off in on_restored:
        call_off()
