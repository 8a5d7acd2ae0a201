from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, Literal

import ninja
from ninja import Query, Router, Schema
from pydantic import Field, StrictBool

from agentsettings.api import ApiRequest, Input, Page, Token, Window
from agentsettings.web.rendering import absolute_url
from agentsettings.workspaces.access import Right
from governor.runs.ending import run_cancel, run_finish
from governor.runs.launching import run_launch
from governor.runs.models import Run, Status
from governor.runs.plans import Task
from governor.runs.selectors import get_run, visible_runs
from profiles.choices import Agent, Effort
from profiles.models.profile import MAX_TURNS
from profiles.validators import MODEL_ID

router = Router(tags=["runs"])
launch = Token(Right.RUN)

Count = Annotated[int, Field(strict=True, ge=0, le=10**11)]


class RunIn(Input):
    project: str
    profile: str | None = None
    agent: Agent | None = None
    model: Annotated[str, Field(max_length=200, pattern=f"^{MODEL_ID}$")] | None = None
    effort: Effort | None = None
    max_turns: Annotated[int, Field(strict=True, ge=1, le=MAX_TURNS)] | None = None
    prompt: str | None = None
    queue: StrictBool = False


class Outcome(Input):
    status: Literal["succeeded", "failed", "blocked", "cancelled"]
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cost_usd: Annotated[Decimal, Field(ge=0, le=10**6)] | None = None


class RunOut(Schema):
    id: int
    status: Status
    status_reason: str
    project: str | None = Field(None, alias="project.name")
    profile: str | None = Field(None, alias="profile.slug")
    profile_version: int | None
    person: str = Field(alias="person.email")
    parent_id: int | None
    prompt: str
    plan: dict[str, Any]
    report: dict[str, Any]
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    cost_basis: str
    created_at: datetime
    ended_at: datetime | None

    @staticmethod
    def resolve_plan(run: Run, context: dict[str, Any]) -> dict[str, Any]:
        return run.plan_for(context["request"].auth.user)


class LaunchOut(Schema):
    id: int
    status: Status
    token: str | None
    mcp_url: str
    plan: dict[str, Any]


@router.post("/runs", response={201: LaunchOut}, auth=launch)
def launch_run(request: ApiRequest, body: RunIn) -> ninja.Status[dict[str, Any]]:
    task = Task(body.prompt or "", body.agent, body.model, body.effort, body.max_turns)
    started = run_launch(
        request.auth, project=body.project, profile=body.profile, task=task, queue=body.queue
    )
    run, mcp_url = started.run, absolute_url(request, "/mcp")
    reply = {"id": run.pk, "status": run.status, "plan": run.plan_for(request.auth.user)}
    return ninja.Status(201, reply | {"token": started.token, "mcp_url": mcp_url})


@router.get("/runs", response=Page[RunOut])
def list_runs(
    request: ApiRequest, window: Query[Window], status: Status | None = None
) -> dict[str, Any]:
    runs = visible_runs(request.auth)
    return window.of(runs.filter(status=status) if status else runs)


@router.get("/runs/{int:run_id}", response=RunOut)
def read_run(request: ApiRequest, run_id: int) -> Run:
    return get_run(request.auth, run_id)


@router.post("/runs/{int:run_id}/finish", response=RunOut, auth=launch)
def finish_run(request: ApiRequest, run_id: int, body: Outcome) -> Run:
    figures = body.model_dump(exclude={"status"})
    return run_finish(request.auth, run_id, status=Status(body.status), **figures)


@router.post("/runs/{int:run_id}/cancel", response=RunOut, auth=launch)
def cancel_run(request: ApiRequest, run_id: int) -> Run:
    return run_cancel(request.auth, run_id)
