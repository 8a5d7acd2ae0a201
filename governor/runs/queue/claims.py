"""Handing queued runs to runners: the oldest first, and each to one."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from agentsettings.errors import Forbidden, Refusal
from agentsettings.workspaces import bearer
from agentsettings.workspaces.access import find_actor, lock_workspace
from governor.runner.outcomes import Failure
from governor.runs.audit import SYSTEM, RunAction, record_on
from governor.runs.caps import require_under_caps
from governor.runs.ending import end
from governor.runs.launching import Launch
from governor.runs.models import Run, Status
from governor.runs.queue.models import Claim, Runner, RunnerToken
from governor.runs.queue.selectors import can_contain, can_run
from governor.runs.revoking import why_revoked
from profiles.runnable import Stage

# The rest of a plan is large, and every idle runner reads the queue.
DECIDES_WHO_TAKES_IT = ["agent", "worker_groups", "hosted", "native_tools", "post_flight_checks"]


@dataclass(frozen=True)
class Claimed:
    launch: Launch
    secret: str | None
    """None for the child of a local run, whose launcher reports with its own token."""


def runner_check_in(token: RunnerToken, *, key: UUID, groups: list[str], **facts: Any) -> Runner:
    """Asking for no groups gets all of the token's."""
    if foreign := [group for group in groups if group not in token.groups]:
        raise Forbidden(f"This runner token was not issued for: {', '.join(foreign)}.")
    facts |= {"groups": groups or token.groups, "last_seen_at": timezone.now()}
    return Runner.objects.update_or_create(token=token, key=key, defaults=facts)[0]


def run_claim(runner: Runner) -> Claimed | None:
    """A run that may no longer start is failed on the way."""
    if _next_for(runner) is None:  # An idle runner takes no lock.
        return None
    with transaction.atomic():
        lock_workspace(runner.token.workspace_id)
        return _start_first(iter(lambda: _next_for(runner), None), runner)


def child_claim(parent: Run, runner: Runner | None) -> Claimed | None:
    """For whoever executes the parent: its runner, or with none its local launcher."""
    waiting = parent.children.filter(status=Status.QUEUED, plan__hosted=True).order_by("pk")
    if not waiting.exists():
        return None
    with transaction.atomic():
        lock_workspace(parent.workspace_id)
        for child in waiting.all():
            if runner and not can_contain(runner, child.plan):  # It waits for one that can.
                child.plan["hosted"] = False
                child.save(update_fields=["plan"])
        return _start_first(waiting, runner)


def branch_of(run: Run) -> str:
    """One for the thread. Its suffix tells apart deployments that share a repository."""
    first = run.first_in_thread or run
    return f"agentsettings/run-{first.pk}-{first.created_at.microsecond:05x}"


def _next_for(runner: Runner) -> Run | None:
    runs = Run.objects.filter(workspace=runner.token.workspace_id)
    # The runs of a thread share a branch, so they take turns.
    going = runs.filter(status=Status.RUNNING)
    busy = Q(first_in_thread__in=going) | Q(first_in_thread__follow_ups__in=going)
    queued = runs.filter(status=Status.QUEUED).exclude(pk__in=runs.filter(busy)).order_by("pk")
    for pk, *values in queued.values_list("pk", *(f"plan__{key}" for key in DECIDES_WHO_TAKES_IT)):
        plan = dict(zip(DECIDES_WHO_TAKES_IT, values, strict=True))
        if not plan["hosted"] and can_run(runner, plan):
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
    """What held at the launch may not hold now."""
    if find_actor(run.person, run.workspace.slug) is None:
        raise Forbidden(f"{run.person} is no longer an active member.")
    if reason := why_revoked(run, Stage.START):
        raise Forbidden(reason)
    if run.profile:
        require_under_caps(run.profile)


def _start(run: Run, runner: Runner | None) -> Claimed:
    token, secret = bearer.new_secret("run"), bearer.new_secret("claim")
    run.status, run.status_reason = Status.RUNNING, ""
    run.token_digest, run.last_seen_at = bearer.digest(token), timezone.now()
    run.save(update_fields=["status", "status_reason", "token_digest", "last_seen_at"])
    if runner is None:
        return Claimed(Launch(run, token), None)
    last_line = run.output.last()
    Claim.objects.create(
        run=run,
        runner=runner,
        digest=bearer.digest(secret),
        first_line=last_line.number + 1 if last_line else 0,
    )
    detail = {"token_name": runner.token.name, "isolated": runner.isolates}
    record_on(run, str(runner), RunAction.CLAIMED, detail)
    return Claimed(Launch(run, token), secret)
