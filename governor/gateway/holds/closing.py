"""Once a held call is over, the log says how it ended, and its arguments and result are dropped."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from agentsettings.workspaces.access import lock_workspace
from agentsettings.workspaces.pacing import giving_way
from governor.gateway import auditing
from governor.gateway.models import HeldCall
from governor.inbox.enclosures import forget_arguments
from governor.inbox.models import Decision, Status
from governor.runs.models import Run
from governor.runs.models import Status as RunStatus

BATCH = 500
GOING_ON = [RunStatus.QUEUED, RunStatus.RUNNING]


def lifetime() -> timedelta:
    """How long a request waits for its answer, and an approval or a result for its call."""
    return timedelta(minutes=settings.APPROVAL_MINUTES)


def lapses_at(approval: Decision) -> datetime:
    assert approval.decided_at
    return approval.decided_at + lifetime()


def why_stopped(hold: HeldCall) -> str:
    """Worded for the audit log. Empty if the call has been made, or still may be."""
    decision, status = hold.decision, hold.decision.current_status
    if status is Status.REJECTED:
        return f"{decision.decided_by} rejected it"
    if status is Status.EXPIRED:
        return "nobody decided in time"
    if status is Status.WITHDRAWN:
        return f"withdrawn: {decision.note}"
    is_unused = status is Status.APPROVED and hold.claimed_until is None
    if is_unused and lapses_at(decision) <= timezone.now():
        return "it was not repeated before its approval lapsed"
    return ""


def drop_arguments(decision: Decision, not_made: str = "") -> None:
    """`not_made` says why an approved call did not go ahead."""
    if not_made:
        decision.payload["not_made"] = not_made
    forget_arguments(decision)


def close(hold: HeldCall) -> None:
    """The workspace must be locked. Enough stays to tell a repeated call what happened."""
    decision = hold.decision
    if hold.claimed_until is None:
        why = why_stopped(hold) or "the run ended first"
        auditing.record_stopped(decision, why)
        drop_arguments(decision, why if decision.status == Status.APPROVED else "")
    else:
        auditing.record_approved(decision)
        drop_arguments(decision)
    stored = HeldCall.objects.filter(pk=hold.pk)
    stored.update(is_closed=True)
    stored.exclude(result=None).update(result="")


def close_those_of(run: Run) -> None:
    for hold in _over().filter(run=run):
        close(hold)


def close_those_over() -> None:
    for hold_id, workspace_id in giving_way(_over().values_list("pk", "run__workspace")[:BATCH]):
        with transaction.atomic():
            lock_workspace(workspace_id)
            if hold := _over().filter(pk=hold_id).first():
                close(hold)


def _over() -> QuerySet[HeldCall]:
    now = timezone.now()
    long_ago = now - lifetime()
    stopped = (
        Q(decision__status__in=[Status.REJECTED, Status.EXPIRED, Status.WITHDRAWN])
        | Q(decision__status=Status.PENDING, decision__expires_at__lte=now)
        | Q(claimed_until=None, decision__decided_at__lte=long_ago)
    )
    # A claim lasts some seconds after its call, which lets the other waiters read the result.
    made = Q(delivered=True, claimed_until__lte=now) | Q(claimed_until__lte=long_ago)
    being_made = Q(result=None, claimed_until__gt=now)
    holds = HeldCall.objects.filter(stopped | made | ~Q(run__status__in=GOING_ON), is_closed=False)
    return holds.exclude(being_made).select_related("decision").defer("result")
