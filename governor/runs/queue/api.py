from typing import Any
from uuid import UUID

from ninja import Router, Schema, Status
from pydantic import Field, StrictBool

from agentsettings.api import Input
from governor.runs.api import launch_reply
from governor.runs.api_schemas import Groups, LaunchOut
from governor.runs.models import Purpose, Run
from governor.runs.queue.authentication import RunnerBearer, RunnerRequest
from governor.runs.queue.claims import branch_of, run_claim, runner_check_in
from profiles.choices import Agent

router = Router(tags=["runs"])


class RunnerIn(Input):
    key: UUID = Field(description="New for each runner process.")
    name: str = Field(min_length=1, max_length=100)
    agents: list[Agent] = Field(max_length=len(Agent))
    groups: Groups = []
    isolates: StrictBool = False
    unisolated: StrictBool = Field(False, description="Takes runs with a shell without isolating.")


class Checkout(Schema):
    repository: str
    base_branch: str
    branch: str


class ClaimOut(LaunchOut):
    claim_token: str = Field(description="Reads this run and reports on it.")
    purpose: Purpose
    checkout: Checkout | None


@router.post("/claims", response={201: ClaimOut, 204: None}, auth=RunnerBearer())
def claim_run(request: RunnerRequest, body: RunnerIn) -> Status[dict[str, Any] | None]:
    """Starts the oldest queued run that this runner can take. Needs a runner token."""
    claimed = run_claim(runner_check_in(request.auth, **body.model_dump()))
    if claimed is None:
        return Status(204, None)
    run = claimed.launch.run
    extras = {"claim_token": claimed.secret, "purpose": run.purpose, "checkout": _checkout(run)}
    return Status(201, launch_reply(request, claimed.launch) | extras)


def _checkout(run: Run) -> Checkout | None:
    project = run.project
    if run.purpose == Purpose.JUDGE or not (project and project.repository):
        return None
    return Checkout(
        repository=project.repository, base_branch=project.base_branch, branch=branch_of(run)
    )
