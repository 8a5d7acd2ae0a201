"""Handing each queued run to one runner, and taking it back from a runner that has died."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, cast
from uuid import UUID

from django.core.cache import cache
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from agentsettings.common import vault
from agentsettings.common.errors import Forbidden, Refusal
from agentsettings.server import sweep
from agentsettings.workspaces.access import find_actor, lock_workspace, require_admitted
from agentsettings.workspaces.models import Workspace
from agentsettings.workspaces.pacing import giving_way
from governor.inbox.services import withdraw_those_ending_with
from governor.protocol.outcomes import Failure
from governor.protocol.plan import Plan
from governor.runs import above
from governor.runs.audit import SYSTEM, RunAction, record_on
from governor.runs.lifecycle.ending import end
from governor.runs.lifecycle.launching import Launch
from governor.runs.lifecycle.revoking import why_revoked
from governor.runs.models import (
    PRESUMED_DEAD,
    Claim,
    Purpose,
    Run,
    Runner,
    RunnerToken,
    Source,
    Status,
)
from governor.runs.models.runs import stored_key
from governor.runs.planning.revisions import left_to_the_queue
from governor.runs.selectors import can_contain, can_run, held_claims
from governor.runs.usage.caps import require_under_caps
from governor.runs.usage.ledger import settle_spend
from profiles.access.runnable import Stage

# Idle runners keep reading the queue, so they load only this much of each plan.
DECIDES_WHO_TAKES_IT = ["agent", "worker_groups", "hosted", "native_tools", "post_flight_checks"]
CLAIMABLE = Q(status=Status.QUEUED, workspace__paused_at=None)
REMEMBER_RUNNERS = timedelta(days=1)
LISTENING_SINCE = "listening-since"


@dataclass(frozen=True)
class Claimed:
    launch: Launch
    secret: str | None
    """None for the child of a local run, whose launcher reports with its own token."""


def runner_check_in(token: RunnerToken, *, key: UUID, groups: list[str], **facts: Any) -> Runner:
    """A runner that names no worker groups gets all those of its token."""
    if foreign := [group for group in groups if group not in token.groups]:
        raise Forbidden(f"This runner token was not issued for: {', '.join(foreign)}.")
    facts |= {"groups": groups or token.groups, "last_seen_at": timezone.now()}
    return Runner.objects.update_or_create(token=token, key=key, defaults=facts)[0]


def run_claim(runner: Runner) -> Claimed | None:
    """Starts the oldest run that it can take. One that may no longer start is failed instead."""
    if _next_for(runner) is None:  # An idle runner takes no lock.
        return None
    with transaction.atomic():
        lock_workspace(runner.token.workspace_id)
        return _start_first(iter(lambda: _next_for(runner), None), runner)


def child_claim(parent: Run, runner: Runner | None) -> Claimed | None:
    """Starts the parent's next delegated task. `runner` is None for a local launcher."""
    waiting = parent.children.filter(CLAIMABLE, plan__hosted=True).order_by("pk")
    if not waiting.exists():
        return None
    with transaction.atomic():
        lock_workspace(parent.workspace_id)
        for child in waiting.all():
            if runner and not can_contain(runner, child.plan):  # It waits for one that can.
                child.plan = left_to_the_queue(child.plan)
                child.save(update_fields=["plan"])
        return _start_first(waiting, runner)


def branch_of(run: Run) -> str:
    """One for the thread. Its suffix tells apart deployments that share a repository."""
    first = run.first_in_thread or run
    return f"agentsettings/run-{first.pk}-{first.created_at.microsecond:05x}"


def watch_runners() -> None:
    """After an outage, which shows as a gap in the sweeps, runners get time to report again."""
    since = cache.get(LISTENING_SINCE, timezone.now())
    cache.set(LISTENING_SINCE, since, timeout=3 * sweep.INTERVAL_SECONDS)
    if timezone.now() - since > PRESUMED_DEAD:
        recover_silent_runs()


def recover_silent_runs() -> None:
    silent = held_claims().filter(run__last_seen_at__lt=timezone.now() - PRESUMED_DEAD)
    for claim_id, workspace_id in giving_way(silent.values_list("pk", "run__workspace")):
        with transaction.atomic():
            lock_workspace(workspace_id)
            if claim := silent.filter(pk=claim_id).first():
                take_back(claim, f"Its {claim.runner} went silent.")


def take_back(claim: Claim, why: str) -> None:
    """With the workspace locked. Each claim uses up one of the retry policy's attempts."""
    _revoke(claim)
    run = claim.run
    run.refresh_from_db()
    if run.status != Status.RUNNING:  # It ended when its parent was taken back.
        return
    tried, allowed = run.claims.count(), run.plan["retry"]["attempts"]
    if tried >= allowed:
        end(run, SYSTEM, Status.FAILED, f"{why} No attempts are left.", failure=Failure.ABANDONED)
    else:
        _requeue(run, why, f"Attempt {tried + 1} of {allowed} is next.")


def requeue_judges(workspace: Workspace, why: str) -> None:
    """With the workspace locked. To cancel a judge would block the finished work before it."""
    for claim in held_claims().filter(run__workspace=workspace, run__purpose=Purpose.JUDGE):
        _revoke(claim)
        _requeue(claim.run, why)


def forget_old_runners() -> None:
    """Keeps those with a claim on an unfinished run, since claims count its attempts."""
    old = Runner.objects.filter(last_seen_at__lt=timezone.now() - REMEMBER_RUNNERS)
    old.exclude(claims__run__status__in=[Status.QUEUED, Status.RUNNING]).delete()


def _revoke(claim: Claim) -> None:
    claim.digest = None
    claim.save(update_fields=["digest"])


def _requeue(run: Run, why: str, outlook: str = "") -> None:
    run.status, run.status_reason = Status.QUEUED, f"{why} {outlook}".strip()
    run.token_digest, run.connected = None, False
    run.answer, run.report, run.turns = "", {}, None
    if run.first_in_thread_id is None:
        run.conversation = ""
    attempt = ["token_digest", "connected", "answer", "report", "turns", "conversation"]
    run.save(update_fields=["status", "status_reason", *attempt])
    settle_spend(run)
    withdraw_those_ending_with(run.pk)
    above.sequels.after_requeue(run)
    record_on(run, SYSTEM, RunAction.REQUEUED, {"reason": why})


def _next_for(runner: Runner) -> Run | None:
    runs = Run.objects.filter(workspace=runner.token.workspace_id)
    # The runs of a thread share a branch, so they take turns.
    going = runs.filter(status=Status.RUNNING)
    busy = Q(first_in_thread__in=going) | Q(first_in_thread__follow_ups__in=going)
    queued = runs.filter(CLAIMABLE).exclude(pk__in=runs.filter(busy)).order_by("pk")
    queued = queued.exclude(source=Source.HANDOFF, parent__status=Status.NEEDS_REVIEW)
    keys = DECIDES_WHO_TAKES_IT + ([] if runner.isolates else ["locks"])
    for pk, *values in queued.values_list("pk", *(f"plan__{key}" for key in keys)):
        plan = cast(Plan, dict(zip(keys, values, strict=True)))
        if not plan.get("hosted") and can_run(runner, plan):
            return runs.get(pk=pk)
    return None


def _start_first(runs: Iterable[Run], runner: Runner | None) -> Claimed | None:
    for run in runs:
        try:
            _require_startable(run)
        except Refusal as refusal:
            end(run, SYSTEM, Status.FAILED, str(refusal)[:500], failure=Failure.LAUNCH)
        else:
            return _start(run, runner)
    return None


def _require_startable(run: Run) -> None:
    """Checks again what the launch checked, since the run may have waited a long time."""
    if find_actor(run.person, run.workspace.slug) is None:
        raise Forbidden(f"{run.person} is no longer an active member.")
    require_admitted(run.person, run.workspace)
    if reason := why_revoked(run, Stage.START):
        raise Forbidden(reason)
    require_under_caps(run)


def _start(run: Run, runner: Runner | None) -> Claimed:
    token, secret = vault.new_secret("run"), vault.new_secret("claim")
    run.status, run.status_reason = Status.RUNNING, ""
    run.token_digest, run.last_seen_at = vault.digest(token), timezone.now()
    if runner and run.project and run.project.repository and run.purpose != Purpose.JUDGE:
        run.repository = stored_key(run.project.repository)  # It may have moved since the launch.
    run.save(
        update_fields=["status", "status_reason", "token_digest", "last_seen_at", "repository"]
    )
    if runner is None:
        return Claimed(Launch(run, token), None)
    last_line = run.output.last()
    Claim.objects.create(
        run=run,
        runner=runner,
        digest=vault.digest(secret),
        first_line=last_line.number + 1 if last_line else 0,
    )
    detail = {"token_name": runner.token.name, "isolated": runner.isolates}
    record_on(run, str(runner), RunAction.CLAIMED, detail)
    return Claimed(Launch(run, token), secret)
