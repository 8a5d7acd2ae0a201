from datetime import datetime
from typing import Any

from ninja import Query, Router, Schema, Status
from pydantic import Field

from agentsettings.web.api import Cursor, Feed, Input, Page, Window
from agentsettings.workspaces.access import Right
from agentsettings.workspaces.endpoints import ApiRequest, Token
from agentsettings.workspaces.services.workspaces import DEFAULT_PROJECT
from governor.runs.models import Source
from governor.runs.models import Status as RunStatus
from governor.triggers.models import (
    MAX_STEP_PROMPT,
    MAX_STEPS,
    MAX_TASK,
    Workflow,
    WorkflowRun,
)
from governor.triggers.retrying import workflow_retry
from governor.triggers.workflows import definitions, running

router = Router(tags=["workflows"])
launch, manage = Token(Right.RUN), Token(Right.MANAGE)


class StepIn(Input):
    name: str = ""
    prompt: str = Field(description=f"At most {MAX_STEP_PROMPT:,} characters.")
    profile: str | None = Field(
        None, description="A slug. Null is the project's profile, or else the workspace default."
    )


class WorkflowChange(Input):
    """What is left out stays as it is. `steps` replaces the whole list."""

    description: str = ""
    steps: list[StepIn] = Field([], max_length=MAX_STEPS)


class WorkflowIn(WorkflowChange):
    name: str
    steps: list[StepIn] = Field(max_length=MAX_STEPS)


class StepOut(Schema):
    name: str
    prompt: str
    profile: str | None = Field(None, alias="profile.slug")


class WorkflowOut(Schema):
    name: str
    description: str
    steps: list[StepOut]


class Start(Input):
    task: str = Field(description=f"Every step is given it. At most {MAX_TASK:,} characters.")
    project: str = DEFAULT_PROJECT


class StepRunOut(Schema):
    number: int
    name: str
    profile: str | None = Field(alias="profile_slug", description="Its run's, or else its pin.")
    run_id: int | None = Field(description="Null until it starts.")
    status: RunStatus | None = Field(None, alias="run.status")
    answer: str = Field("", alias="run.answer")
    cost_usd: float | None = Field(None, alias="run.cost_usd")


class WorkflowRunOut(Schema):
    id: int = Field(alias="pk", description="That of its first step's run.")
    workflow: str = Field(alias="name")
    status: RunStatus = Field(alias="shown_status", description="Until it ends, its step's.")
    status_reason: str
    source: str
    trigger: str = Field(description="The name of the schedule or automation that started it.")
    person: str = Field(alias="person.email")
    project: str = Field(alias="first_run.project_name")
    task: str
    steps: list[StepRunOut]
    branch: str
    pull_request_url: str
    cost_usd: float | None = Field(
        alias="cost.usd", description="Of each attempt at a step, and the runs that those started."
    )
    cost_is_partial: bool = Field(
        alias="cost.is_partial", description="Some of that has no price, or has reported no usage."
    )
    created_at: datetime = Field(alias="first_run.created_at")
    ended_at: datetime | None


class WorkflowRunQuery(Cursor):
    workflow: str = Field("", max_length=200, description="A name.")


@router.get("/workflows", response=Page[WorkflowOut])
def list_workflows(request: ApiRequest, window: Query[Window]) -> dict[str, Any]:
    return window.of(definitions.workflows_of(request.auth.workspace))


@router.post("/workflows", response={201: WorkflowOut}, auth=manage)
def create_workflow(request: ApiRequest, body: WorkflowIn) -> Status[Workflow]:
    return Status(201, definitions.workflow_create(request.auth, **body.model_dump()))


@router.get("/workflows/runs", response=Feed[WorkflowRunOut])
def list_workflow_runs(request: ApiRequest, query: Query[WorkflowRunQuery]) -> dict[str, Any]:
    """The newest first. A member sees their own, and admins see all."""
    rows = running.workflow_runs_of(request.auth)
    feed = query.of(rows.filter(name=query.workflow.lower()) if query.workflow else rows)
    WorkflowRun.load_costs(feed["items"])
    return feed


@router.get("/workflows/runs/{int:run_id}", response=WorkflowRunOut)
def read_workflow_run(request: ApiRequest, run_id: int) -> WorkflowRun:
    """Its progress. It has ended once `ended_at` is set."""
    return running.get_workflow_run(request.auth, run_id)


@router.post("/workflows/runs/{int:run_id}/cancel", response=WorkflowRunOut, auth=launch)
def cancel_workflow_run(request: ApiRequest, run_id: int) -> WorkflowRun:
    """Cancels the step that is under way, and starts no other."""
    return running.workflow_cancel(request.auth, run_id)


@router.post("/workflows/runs/{int:run_id}/retry", response=WorkflowRunOut, auth=launch)
def retry_workflow_run(request: ApiRequest, run_id: int) -> WorkflowRun:
    """Carries on from the step at which it stopped. Only the person that it acts for may."""
    return workflow_retry(request.auth, run_id)


@router.get("/workflows/{name}", response=WorkflowOut)
def read_workflow(request: ApiRequest, name: str) -> Workflow:
    return definitions.workflow_named(request.auth, name)


@router.patch("/workflows/{name}", response=WorkflowOut, auth=manage)
def update_workflow(request: ApiRequest, name: str, body: WorkflowChange) -> Workflow:
    """A workflow run that is under way keeps the steps that it started with."""
    return definitions.workflow_update(request.auth, name, **body.model_dump(exclude_unset=True))


@router.delete("/workflows/{name}", response={204: None}, auth=manage)
def delete_workflow(request: ApiRequest, name: str) -> Status[None]:
    """Refused while a schedule or an automation starts it."""
    definitions.workflow_delete(request.auth, name)
    return Status(204, None)


@router.post("/workflows/{name}/runs", response={201: WorkflowRunOut}, auth=launch)
def start_workflow(request: ApiRequest, name: str, body: Start) -> Status[WorkflowRun]:
    """Queues its first step. The steps act for you, so you must be allowed each one's profile."""
    started = running.workflow_start(request.auth, name, source=Source.API, **body.model_dump())
    return Status(201, started)
