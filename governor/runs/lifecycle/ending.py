"""Ending runs. A run ends once, and its token dies with it."""

from collections.abc import Iterable
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agentsettings.common.errors import Conflict
from agentsettings.workspaces.access import Actor, Right, lock_workspace, writing
from agentsettings.workspaces.pacing import giving_way
from governor.inbox.services import withdraw_those_ending_with
from governor.protocol.outcomes import Failure
from governor.runs import above
from governor.runs.audit import SYSTEM, RunAction, record_on
from governor.runs.models import UNFINISHED, Run, Status
from governor.runs.selectors import descendant_ids, get_run
from governor.runs.usage.ledger import record_spend
from governor.runs.usage.pricing import Used


def run_cancel(actor: Actor, run_id: int, *, through: Run | None = None) -> Run:
    """Also cancels the unfinished work that it started. `through` is the run whose agent asks."""
    who = through or actor.user.email
    with writing(actor, Right.RUN, changes_access=False):
        run = get_run(actor, run_id)
        if not end(run, actor.user.email, Status.CANCELLED, f"Cancelled by {who}."):
            raise Conflict(f"Run {run.pk} has already ended.")
        cancel_with_descendants([run], actor.user.email, f"Run {run.pk} was cancelled by {who}.")
    return get_run(actor, run_id)


def cancel_with_descendants(runs: Iterable[Run], by: str, reason: str) -> None:
    """Call it with the workspace locked. Those that have ended stay as they are."""
    family = [pk for run in runs for pk in (run.pk, *descendant_ids(run))]
    cancel_all(Run.objects.filter(pk__in=family, status__in=UNFINISHED), by, reason)


def close_lapsed_runs() -> None:
    for run in giving_way(Run.objects.lapsed()):
        reason = "Its token expired." if run.expires_at else "Abandoned: silent for 24 hours."
        with transaction.atomic():
            lock_workspace(run.workspace_id)
            if Run.objects.lapsed().filter(pk=run.pk).exists():  # It may have just reported.
                end(run, SYSTEM, Status.CANCELLED, reason, failure=Failure.ABANDONED)


def cancel_runs_in_flight() -> None:
    """After a restore: they may have gone on, and spent their approvals, since the backup."""
    going = Run.objects.filter(status__in=[Status.QUEUED, Status.RUNNING])
    reason = "The deployment was restored from a backup."
    cancel_all(going, SYSTEM, reason, failure=Failure.ABANDONED)


def end(run: Run, by: str, status: Status, reason: str = "", **figures: Any) -> bool:
    """Call it with the workspace locked. False if someone else ended the run first."""
    still_open = Run.objects.filter(pk=run.pk, status__in=UNFINISHED)
    ended = still_open.update(
        status=status, status_reason=reason, ended_at=timezone.now(), token_digest=None, **figures
    )
    if ended:
        withdraw_those_ending_with(run.pk)
        record_on(run, by, RunAction.ENDED, {"status": status, "reason": reason})
        run.refresh_from_db()
        if status != Status.BLOCKED:
            record_spend(run, Used())  # If it has said nothing, it must not pass for free.
        above.sequels.after_end(run)
    return bool(ended)


def cancel_all(runs: QuerySet[Run], by: str, reason: str, **figures: Any) -> None:
    """Oldest first. If a judge ended before the run that it judges, that run would be blocked."""
    for run in runs.order_by("pk"):
        end(run, by, Status.CANCELLED, reason, **figures)
