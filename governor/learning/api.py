from typing import Any

from ninja import Router, Schema
from pydantic import StrictBool

from agentsettings.api import ApiRequest, Token
from agentsettings.workspaces.access import Actor, Right
from governor.inbox.models import Decision
from governor.learning.evidence import run_rate
from governor.learning.freezing import freeze_lift
from governor.learning.golden.summaries import Summary
from governor.learning.overview import Overview
from governor.learning.standings import Standing
from profiles.selectors import get_profile

router = Router(tags=["governor"])


class ProposalOut(Schema):
    id: int
    title: str
    diff: dict[str, dict[str, Any]]
    evidence: dict[str, Any]


class GovernorOut(Schema):
    """`frozen`, `drift` and `proposals` are null for anyone but an owner."""

    frozen: bool | None
    drift: dict[str, Any] | None
    proposals: list[ProposalOut] | None
    audit: Summary | None
    models: list[Standing]


class Rating(Schema):
    success: StrictBool


@router.get("/profiles/{slug}/governor", response=GovernorOut)
def read_governor(request: ApiRequest, slug: str) -> dict[str, Any]:
    return _governor(request.auth, slug)


@router.post("/profiles/{slug}/governor/lift", response=GovernorOut, auth=Token(Right.OWN))
def lift_freeze(request: ApiRequest, slug: str) -> dict[str, Any]:
    freeze_lift(request.auth, get_profile(request.auth, slug=slug))
    return _governor(request.auth, slug)


@router.post("/runs/{int:run_id}/rate", response=Rating, auth=Token(Right.MANAGE))
def rate_run(request: ApiRequest, run_id: int, body: Rating) -> Rating:
    run_rate(request.auth, run_id, success=body.success)
    return body


def _governor(actor: Actor, slug: str) -> dict[str, Any]:
    seen = Overview(actor, get_profile(actor, slug=slug))
    proposals = [_proposal(row.decision) for row in seen.proposals]
    return {
        "frozen": seen.freeze is not None if seen.shows_drift else None,
        "drift": seen.freeze and seen.freeze.finding,
        "proposals": proposals if seen.shows_drift else None,
        "audit": seen.audit,
        "models": seen.models,
    }


def _proposal(decision: Decision) -> dict[str, Any]:
    before, after = decision.payload["before"], decision.payload["values"]
    return {
        "id": decision.pk,
        "title": decision.title,
        "diff": {name: {"before": before[name], "after": after[name]} for name in after},
        "evidence": decision.payload["evidence"],
    }
