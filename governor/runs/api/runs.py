from datetime import timedelta
from typing import Any

import ninja
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils import timezone
from ninja import Query, Router
from ninja.security import HttpBearer

from agentsettings.common import vault
from agentsettings.web.api import Feed
from agentsettings.web.rendering import absolute_url
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.endpoints import ApiRequest, Token
from governor.protocol.outcomes import Line, Outcome, Request
from governor.runs.api.schemas import (
    CheckoutOverlay,
    Fallback,
    Heartbeat,
    LaunchOut,
    OutcomeIn,
    PlanIn,
    Pulse,
    Resumption,
    RunIn,
    RunOut,
    RunQuery,
)
from governor.runs.lifecycle.ending import run_cancel
from governor.runs.lifecycle.launching import (
    Launch,
    plan_without_launching,
    run_bind_checkout,
    run_launch,
)
from governor.runs.lifecycle.resuming import run_resume
from governor.runs.lifecycle.revoking import stop_if_capped, stop_if_revoked
from governor.runs.models import Claim, Run, Runner, RunnerToken, Source, Status, Witness
from governor.runs.planning.plans import Task
from governor.runs.reports import run_fall_back, run_finish, run_heartbeat, run_use
from governor.runs.search import Filters, Search
from governor.runs.selectors import executed_run, get_run
from profiles.overlays.checkout import Files

# How long a claim's secret outlives its run, so that a runner can report a cancelled run's usage.
AFTER_THE_END = timedelta(hours=1)

router = Router(tags=["runs"])
launch = Token(Right.RUN)


class RunnerRequest(HttpRequest):
    auth: RunnerToken


class ExecutorRequest(HttpRequest):
    auth: Actor | Claim


class RunnerBearer(HttpBearer):
    """A runner's token can only claim runs."""

    def authenticate(self, request: HttpRequest, token: str) -> RunnerToken | None:
        tokens = RunnerToken.objects.filter(digest=vault.digest(token), revoked_at=None)
        return tokens.exclude(issued_by__is_active=False).first()


class TokenOrClaim(HttpBearer):
    """A person's API token, or the secret of a claim, which reaches that one run."""

    def __init__(self, right: Right) -> None:
        super().__init__()
        self.api_token = Token(right)

    def authenticate(self, request: HttpRequest, token: str) -> Actor | Claim | None:
        return self.api_token.authenticate(request, token) or _claim(token)


def _claim(secret: str) -> Claim | None:
    now = timezone.now()
    claims = Claim.objects.filter(digest=vault.digest(secret), runner__token__revoked_at=None)
    if claim := claims.exclude(run__ended_at__lt=now - AFTER_THE_END).first():
        Runner.objects.filter(pk=claim.runner_id).update(last_seen_at=now)
    return claim


executor = TokenOrClaim(Right.RUN)


@router.post("/runs", response={201: LaunchOut}, auth=launch)
def launch_run(request: ApiRequest, body: RunIn) -> ninja.Status[dict[str, Any]]:
    """Starts a run for your own agent, or queues one for a runner.

    Your own agent sends `token` to `mcp_url`. End its run with `finish`: after 24 hours of silence,
    it is closed as abandoned. The reply is 409 while the workspace is paused or a cap is reached.
    """
    return ninja.Status(201, launch_reply(request, run_launch(request.auth, **_launch_of(body))))


@router.post("/runs/plan", auth=launch)
def plan_run(request: ApiRequest, body: PlanIn) -> dict[str, Any]:
    """The plan that a launch would get. Starts nothing."""
    files = Files(**body.checkout_overlay.model_dump()) if body.checkout_overlay else None
    return dict(plan_without_launching(request.auth, checkout=files, **_launch_of(body)))


@router.get("/runs", response=Feed[RunOut])
def list_runs(request: ApiRequest, query: Query[RunQuery]) -> dict[str, Any]:
    """The newest first. A member sees the runs that act for them, and admins see all.

    `since` and `until` keep the runs that began or spent in that period. `q`, `rule` and `outcome`
    keep those with one call or check that meets all that are given.
    """
    search = Search(request.auth, Filters(**query.given()))
    if query.count or query.offset:
        return query.of(search.everything())
    found = search.page(query.limit, query.before, whole=True)
    return {"items": found.runs, "count": None, "older": found.older}


@router.get("/runs/{int:run_id}", response=RunOut, auth=TokenOrClaim(Right.READ))
def read_run(request: ExecutorRequest, run_id: int) -> Run:
    """It has ended once `ended_at` is set. A runner may send the run's `claim_token`."""
    return get_run(request.auth, run_id)


@router.post("/runs/{int:run_id}/heartbeat", response=Pulse, auth=executor)
def beat(request: ExecutorRequest, run_id: int, body: Heartbeat) -> Pulse:
    """Reports output and usage while a run goes on. It is for whoever executes the run.

    Stop the agent once `status` is no longer `running`. Caps count only what has been reported, so
    send `requests` as they are made.
    """
    run = executed_run(request.auth, run_id)
    lines = [Line(line.kind, line.text) for line in body.lines]
    earlier = request.auth.first_line if isinstance(request.auth, Claim) else 0
    run_heartbeat(run, earlier + body.first, lines, body.conversation)
    run_use(run, body.first_request, [Request(**each.model_dump()) for each in body.requests])
    stop_if_revoked(run)
    refusal = stop_if_capped(run, is_idle=body.idle)
    return Pulse(status=Status(run.status), connected=run.connected, refusal=refusal)


@router.post("/runs/{int:run_id}/checkout-overlay", auth=executor)
def bind_checkout(request: ExecutorRequest, run_id: int, body: CheckoutOverlay) -> dict[str, Any]:
    """Returns the plan to start the agent with."""
    run = executed_run(request.auth, run_id)
    run_bind_checkout(run, Files(**body.model_dump()))
    return dict(run.plan_for(run.person))


@router.post("/runs/{int:run_id}/fallback", response={204: None}, auth=executor)
def fall_back(request: ExecutorRequest, run_id: int, body: Fallback) -> ninja.Status[None]:
    """Moves the run to a model of its plan's fallback chain. It is for whoever executes the run."""
    run_fall_back(executed_run(request.auth, run_id), _name(request.auth), body.model)
    return ninja.Status(204, None)


@router.post("/runs/{int:run_id}/finish", response=RunOut, auth=executor)
def finish_run(request: ExecutorRequest, run_id: int, body: OutcomeIn) -> Run:
    """Reports how the agent ended. Whoever executes the run sends it, once.

    A success may still have checks or a review to pass, so read `status` in the reply.
    """
    run = executed_run(request.auth, run_id)
    requests = [Request(**each.model_dump()) for each in body.requests]
    outcome = Outcome(**body.model_dump(exclude={"requests"}), requests=requests)
    run_finish(run, _name(request.auth), outcome, _witness(request.auth))
    return get_run(request.auth, run_id)


@router.post("/runs/{int:run_id}/resume", response={201: LaunchOut}, auth=launch)
def resume_run(request: ApiRequest, run_id: int, body: Resumption) -> ninja.Status[dict[str, Any]]:
    """Launches a new run that carries on one of your own local runs.

    It gets the profile as that is now. With no prompt or action, it is interactive.
    """
    resumed = run_resume(request.auth, run_id, body.prompt, action=body.action)
    return ninja.Status(201, launch_reply(request, resumed))


@router.post("/runs/{int:run_id}/cancel", response=RunOut, auth=launch)
def cancel_run(request: ApiRequest, run_id: int) -> Run:
    """Ends the run's token, and also cancels the unfinished runs that it started."""
    return run_cancel(request.auth, run_id)


def launch_reply(request: HttpRequest, started: Launch) -> dict[str, Any]:
    run = started.run
    return {
        **{name: getattr(run, name) for name in ("id", "status", "prompt", "interactive")},
        "plan": run.plan_for(run.person),
        "token": started.token,
        "mcp_url": absolute_url(request, "/mcp"),
        "page": run.workspace.url("run", run.pk),
        "thread": run.thread,
        "conversation": run.conversation or None,
    }


def _name(caller: Actor | Claim) -> str:
    return str(caller.runner) if isinstance(caller, Claim) else caller.user.email


def _witness(caller: Actor | Claim) -> str:
    if isinstance(caller, Claim):
        return Witness.RUNNER
    return Witness.ADMIN if caller.is_admin else ""


def _launch_of(body: RunIn) -> dict[str, Any]:
    if body.queue and (body.local or body.interactive):
        raise ValidationError({"queue": "A queued run is neither local nor interactive."})
    choices = body.model_dump(
        include={"agent", "model", "effort", "max_turns", "interactive", "worker_groups"}
    )
    return {
        **body.model_dump(include={"project", "remote", "profile", "queue", "backlog_item"}),
        "task": Task(body.prompt or "", is_preview=isinstance(body, PlanIn), **choices),
        "source": Source.LOCAL if body.local else Source.API,
    }
