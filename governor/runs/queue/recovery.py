"""Taking runs back from runners that have died, or that never got the reply to their claim."""

from collections.abc import Callable
from datetime import timedelta

from django.core.cache import cache
from django.db import transaction
from django.utils import timezone

from agentsettings import sweep
from agentsettings.workspaces.access import lock_workspace
from governor.inbox.services import withdraw_those_ending_with
from governor.runner.outcomes import Failure
from governor.runs.audit import SYSTEM, RunAction, record_on
from governor.runs.ending import end
from governor.runs.models import Run, Status
from governor.runs.queue.models import PRESUMED_DEAD, Claim, Runner
from governor.runs.queue.selectors import held_claims

REMEMBER_RUNNERS = timedelta(days=1)
LISTENING_SINCE = "listening-since"

# Each forgets what the lost attempt had left, in the transaction that queues the run again.
on_requeued: list[Callable[[Run], None]] = []


def watch_runners() -> None:
    """Silence counts only while it could have been broken. A gap in the sweeps was an outage."""
    since = cache.get(LISTENING_SINCE, timezone.now())
    cache.set(LISTENING_SINCE, since, timeout=3 * sweep.INTERVAL_SECONDS)
    if timezone.now() - since > PRESUMED_DEAD:
        recover_silent_runs()


def recover_silent_runs() -> None:
    silent = held_claims().filter(run__last_seen_at__lt=timezone.now() - PRESUMED_DEAD)
    for claim_id, workspace_id in silent.values_list("pk", "run__workspace"):
        with transaction.atomic():
            lock_workspace(workspace_id)
            if claim := silent.filter(pk=claim_id).first():
                take_back(claim, f"Its {claim.runner} went silent.")


def take_back(claim: Claim, why: str) -> None:
    """With the workspace locked. Each claim uses up one of the retry policy's attempts."""
    claim.digest = None
    claim.save(update_fields=["digest"])
    run = claim.run
    run.refresh_from_db()
    if run.status != Status.RUNNING:  # Taking back its parent has ended it.
        return
    tried, allowed = run.claims.count(), run.plan["retry"]["attempts"]
    if tried >= allowed:
        end(run, SYSTEM, Status.FAILED, f"{why} No attempts are left.", failure=Failure.ABANDONED)
        return
    run.status, run.status_reason = (
        Status.QUEUED,
        f"{why} Attempt {tried + 1} of {allowed} is next.",
    )
    run.token_digest, run.connected = None, False
    run.answer, run.report = "", {}
    if run.first_in_thread_id is None:
        run.conversation = ""
    attempt = ["token_digest", "connected", "answer", "report", "conversation"]
    run.save(update_fields=["status", "status_reason", *attempt])
    withdraw_those_ending_with(run.pk)
    for forget in on_requeued:
        forget(run)
    record_on(run, SYSTEM, RunAction.REQUEUED, {"reason": why})


def forget_old_runners() -> None:
    """Not one whose claim still counts against an unfinished run's attempts."""
    old = Runner.objects.filter(last_seen_at__lt=timezone.now() - REMEMBER_RUNNERS)
    old.exclude(claims__run__status__in=[Status.QUEUED, Status.RUNNING]).delete()
