"""How runners, and a local run's launcher, claim queued runs."""

from typing import Any
from uuid import UUID

from ninja import Router, Schema, Status
from pydantic import Field, StrictBool

from agentsettings.web.api import Input
from agentsettings.workspaces.access import Right
from capabilities.agents import Agent
from governor.protocol.steps import StepBrief
from governor.runs import above
from governor.runs.api.runs import (
    ExecutorRequest,
    RunnerBearer,
    RunnerRequest,
    TokenOrClaim,
    launch_reply,
)
from governor.runs.api.schemas import Groups, LaunchOut
from governor.runs.models import Claim, Purpose, Run
from governor.runs.queue import branch_of, child_claim, run_claim, runner_check_in
from governor.runs.selectors import executed_run

router = Router(tags=["runs"])


class RunnerIn(Input):
    key: UUID = Field(description="New for each runner process.")
    name: str = Field(min_length=1, max_length=100)
    agents: list[Agent] = Field(max_length=len(Agent))
    groups: Groups = Field([], description="Serve only these of the token's worker groups.")
    isolates: StrictBool = Field(False, description="It puts each agent in a sandbox.")
    unisolated: StrictBool = Field(False, description="Takes runs with a shell without isolating.")


class Checkout(Schema):
    repository: str
    base_branch: str = Field(description="Empty is the repository's default branch.")
    branch: str


class ClaimOut(LaunchOut):
    claim_token: str = Field(description="Reads this run and reports on it.")
    purpose: Purpose
    checkout: Checkout | None = Field(
        description="Null for a judge, or a project with no repository."
    )
    step: StepBrief | None = Field(description="Null, unless it is a step of a workflow.")


class ChildOut(LaunchOut):
    claim_token: str | None


@router.post("/claims", response={201: ClaimOut, 204: None}, auth=RunnerBearer())
def claim_run(request: RunnerRequest, body: RunnerIn) -> Status[dict[str, Any] | None]:
    """Starts the oldest queued run that this runner can take. Needs a runner token.

    The run's agent must be among `agents`, and the runner must be in all its worker groups. With no
    such run, the reply is 204.

    Send `heartbeat`, `fallback` and `finish` with the `claim_token`. After 60 seconds of silence
    the claim dies. The run is then queued again until it has had `retry_policy.attempts` claims,
    and after that it fails.
    """
    claimed = run_claim(runner_check_in(request.auth, **body.model_dump()))
    if claimed is None:
        return Status(204, None)
    run = claimed.launch.run
    extras: dict[str, Any] = {
        "claim_token": claimed.secret,
        "purpose": run.purpose,
        "checkout": _checkout(run),
    }
    extras["step"] = above.sequels.step_brief(run)
    return Status(201, launch_reply(request, claimed.launch) | extras)


@router.post(
    "/runs/{int:run_id}/children/claim",
    response={201: ChildOut, 204: None},
    auth=TokenOrClaim(Right.RUN),
)
def claim_child(request: ExecutorRequest, run_id: int) -> Status[dict[str, Any] | None]:
    """Starts the next delegated task of a run that the caller is executing."""
    runner = request.auth.runner if isinstance(request.auth, Claim) else None
    claimed = child_claim(executed_run(request.auth, run_id), runner)
    if claimed is None:
        return Status(204, None)
    return Status(201, launch_reply(request, claimed.launch) | {"claim_token": claimed.secret})


def _checkout(run: Run) -> Checkout | None:
    project = run.project
    if run.purpose == Purpose.JUDGE or not (project and project.repository):
        return None
    return Checkout(
        repository=project.repository, base_branch=project.base_branch, branch=branch_of(run)
    )
