"""Taking runs back from runners that have died, or that never got the reply to their claim."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from agentsettings.workspaces.access import lock_workspace
from governor.inbox.services import withdraw_those_ending_with
from governor.runner.outcomes import Failure
from governor.runs.audit import SYSTEM, RunAction, record_on
from governor.runs.ending import end
from governor.runs.models import Status
from governor.runs.queue.models import PRESUMED_DEAD, Claim, Runner
from governor.runs.queue.selectors import held_claims

REMEMBER_RUNNERS = timedelta(days=1)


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
    tried, allowed = run.claims.count(), run.plan["retry"]["attempts"]
    if tried >= allowed:
        end(run, SYSTEM, Status.FAILED, f"{why} No attempts are left.", failure=Failure.ABANDONED)
        return
    run.status, run.status_reason = (
        Status.QUEUED,
        f"{why} Attempt {tried + 1} of {allowed} is next.",
    )
    run.token_digest, run.connected = None, False
    if run.first_in_thread_id is None:
        run.conversation = ""
    run.save(update_fields=["status", "status_reason", "token_digest", "connected", "conversation"])
    withdraw_those_ending_with(run.pk)
    record_on(run, SYSTEM, RunAction.REQUEUED, {"reason": why})


def forget_old_runners() -> None:
    """Not one whose claim still counts against an unfinished run's attempts."""
    old = Runner.objects.filter(last_seen_at__lt=timezone.now() - REMEMBER_RUNNERS)
    old.exclude(claims__run__status__in=[Status.QUEUED, Status.RUNNING]).delete()
