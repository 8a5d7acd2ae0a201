from typing import Any

from ninja import Router, Status

from agentsettings.workspaces.access import Right
from governor.runs.api import launch_reply
from governor.runs.api_schemas import LaunchOut
from governor.runs.queue.authentication import ExecutorRequest, TokenOrClaim
from governor.runs.queue.claims import child_claim
from governor.runs.queue.models import Claim
from governor.runs.selectors import executed_run

router = Router(tags=["runs"])


class ChildOut(LaunchOut):
    claim_token: str | None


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
