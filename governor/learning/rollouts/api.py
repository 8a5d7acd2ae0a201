"""Starting, reading and stopping a profile's rollout."""

from datetime import datetime
from typing import Any, Literal

from ninja import Field, Router, Schema, Status
from pydantic import BaseModel, StrictInt, create_model

from agentsettings.common.errors import Forbidden, NotFound
from agentsettings.web.api import Input
from agentsettings.workspaces.access import Right
from agentsettings.workspaces.endpoints import ApiRequest, Token
from governor.learning.models import Rollout
from governor.learning.rollouts.sequential import Verdict
from governor.learning.rollouts.services import rollout_start, rollout_stop
from governor.learning.rollouts.standings import SideFigures, latest_rollout, standing_of
from governor.runs.planning.sides import TRIABLE
from profiles.api import ProfileChanges
from profiles.selectors import get_profile

router = Router(tags=["governor"])


class WithAnyOthers(BaseModel, extra="allow"):
    """The service refuses them, and says why."""


_FIELDS: dict[str, Any] = {
    name: (field.annotation, field)
    for name, field in ProfileChanges.model_fields.items()
    if name in TRIABLE
}
RolloutChanges: Any = create_model("RolloutChanges", __base__=WithAnyOthers, **_FIELDS)


class RolloutIn(Input):
    changes: RolloutChanges
    percent: StrictInt = Field(description="The share of runs that get them, from 1 to 99.")


class RolloutOut(Schema):
    id: int
    status: Literal["running", "promoted", "rolled_back"] = Field(
        description="It is still `running` while its proposal waits in the inbox."
    )
    percent: int
    version: int = Field(description="The version that it is compared with.")
    before: dict[str, Any]
    changes: dict[str, Any]
    trial: SideFigures = Field(description="The runs that got the change.")
    present: SideFigures = Field(description="The runs that did not.")
    history: SideFigures = Field(description="That version's outcomes from before the rollout.")
    verdict: Verdict | None = Field(
        description="`worse` and `dearer` roll it back. The others are put to the inbox."
    )
    progress: dict[str, float] = Field(
        description="How far the evidence has come towards `worse`, `dearer` and `no_worse`. 1 is"
        " all the way."
    )
    would_decide: list[str]
    promotion_id: int | None = Field(description="The decision in the inbox that promotes it.")
    reason: str = Field(description="Why it ended.")
    started_by: str
    created_at: datetime
    ends_at: datetime
    ended_by: str
    ended_at: datetime | None


@router.get("/profiles/{slug}/rollout", response=RolloutOut)
def read_rollout(request: ApiRequest, slug: str) -> dict[str, Any]:
    """The running rollout, or else the latest. It is for admins."""
    profile = get_profile(request.auth, slug=slug.lower())
    if not request.auth.is_admin:
        raise Forbidden("Only a workspace owner or admin may read this. Your role is member.")
    if rollout := latest_rollout(profile):
        return _out(rollout)
    raise NotFound(f"“{profile}” has had no rollout.")


@router.post("/profiles/{slug}/rollout", response={201: RolloutOut}, auth=Token(Right.MANAGE))
def start_rollout(request: ApiRequest, slug: str, body: RolloutIn) -> Status[dict[str, Any]]:
    """Tries a change of prompt, model or effort on a share of runs. It is a 409 if one is running.

    Any other setting is refused, so that both sides have the same access.
    """
    profile = get_profile(request.auth, slug=slug.lower())
    changes = body.changes.model_dump(exclude_unset=True)
    return Status(201, _out(rollout_start(request.auth, profile, changes, body.percent)))


@router.delete("/profiles/{slug}/rollout", response=RolloutOut, auth=Token(Right.MANAGE))
def stop_rollout(request: ApiRequest, slug: str) -> dict[str, Any]:
    """Rolls it back. Its record stays."""
    return _out(rollout_stop(request.auth, get_profile(request.auth, slug=slug.lower())))


def _out(rollout: Rollout) -> dict[str, Any]:
    return vars(rollout) | vars(standing_of(rollout))
