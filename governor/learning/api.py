"""The Governor view and the golden set.

The API calls an evaluation an "audit". Its description publishes the names of these schemas and
functions, so they keep that word.
"""

from datetime import datetime
from typing import Annotated, Any

from django.utils.timesince import timesince
from ninja import Field, Query, Router, Schema, Status
from pydantic import StrictBool

from agentsettings.web.api import Input, Page, Window
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.endpoints import ApiRequest, Token
from agentsettings.workspaces.services.workspaces import DEFAULT_PROJECT
from governor.inbox.models import Decision
from governor.learning.evidence import word_on
from governor.learning.freezing import freeze_lift
from governor.learning.golden import cases, evaluations
from governor.learning.golden.cases import Imported, cases_import
from governor.learning.golden.evaluations import Summary, summarise
from governor.learning.models import Case, Evaluation, Result
from governor.learning.ratings import latest_run, run_rate
from governor.learning.selection import Standing
from governor.learning.views.governor import Overview
from governor.runs.models import Run
from profiles.models import Profile
from profiles.selectors import get_profile

router = Router(tags=["governor"])
golden_router = Router(tags=["golden set"], auth=Token(Right.MANAGE))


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


class LatestRating(Rating):
    remotes: list[Annotated[str, Field(max_length=2000)]] = Field(
        default_factory=list, max_length=20, description="A run in one of these comes first."
    )


class Rated(Rating):
    run_id: int
    counts_as: bool = Field(description="Not `success` if a stronger word says otherwise.")
    summary: str
    page: str


@router.get("/profiles/{slug}/governor", response=GovernorOut)
def read_governor(request: ApiRequest, slug: str) -> dict[str, Any]:
    """How each model has done, and the latest finished audit. It is for admins."""
    return _governor_out(request.auth, slug)


@router.post("/profiles/{slug}/governor/lift", response=GovernorOut, auth=Token(Right.OWN))
def lift_freeze(request: ApiRequest, slug: str) -> dict[str, Any]:
    """Accepts the current success rate and cost as the baseline. It is a 409 unless frozen."""
    freeze_lift(request.auth, get_profile(request.auth, slug=slug))
    return _governor_out(request.auth, slug)


@router.post("/runs/{int:run_id}/rate", response=Rated, auth=Token(Right.RUN))
def rate_run(request: ApiRequest, run_id: int, body: Rating) -> Rated:
    """Your own run or session. Rating someone else's takes an admin.

    A session can be rated while it is open, and any other run once it has ended. A second rating
    replaces your first. A run that cannot be rated is a 409.
    """
    return _rated(run_rate(request.auth, run_id, success=body.success), body.success)


@router.post("/runs/latest/rate", response=Rated, auth=Token(Right.RUN))
def rate_latest_run(request: ApiRequest, body: LatestRating) -> Rated:
    """Rates your own latest run or session. It is a 409 if you have none."""
    return rate_run(request, latest_run(request.auth, body.remotes).pk, body)


class CaseIn(Input):
    name: str
    prompt: str
    project: str = DEFAULT_PROJECT
    checks: dict[str, Any] = Field(
        default_factory=dict,
        description="Takes `succeeded` (true unless given), `answer_equals` (a text), "
        "`answer_contains`, `answer_lacks` and `diff_contains` (texts), "
        "`diff_touches` (files or folders), `tool_called` and `tool_not_called` (the "
        "gateway's tools), `max_cost_usd` and `max_turns`. Text is matched literally,"
        " with its case.",
    )
    rubric: str = Field(
        "",
        description="If given, a judge scores the run against it. A score of 0.5 or more is a "
        "pass.",
    )


class CaseChange(CaseIn):
    name: str = ""
    prompt: str = ""


class CaseOut(Schema):
    id: int
    name: str
    prompt: str
    project: str | None = Field(None, alias="project.name")
    checks: dict[str, Any]
    rubric: str


class AuditIn(Input):
    proposal: int | None = Field(None, description="A pending proposal's id. For owners.")


class MarkIn(Input):
    passed: bool | None


class ResultOut(Schema):
    id: int
    name: str
    run_id: int | None
    is_settled: bool
    passed: bool | None = Field(description="By its checks. Null if it is not counted.")
    reasons: list[str]
    cost: float | None
    judge_passed: bool | None
    judge_reason: str
    person_passed: bool | None = Field(description="An admin's mark.")
    verdict: bool | None = Field(description="`passed`, or false if a person failed it.")


class AuditOut(Schema):
    id: int
    proposal_id: int | None
    baseline_id: int | None = Field(description="For a proposal, the audit of the current version.")
    created_at: datetime
    cancelled_by: str
    summary: Summary
    results: list[ResultOut]

    @staticmethod
    def resolve_summary(evaluation: Evaluation) -> Summary:
        return summarise(evaluation)


@golden_router.get("/profiles/{slug}/cases", response=Page[CaseOut])
def list_cases(request: ApiRequest, slug: str, window: Query[Window]) -> dict[str, Any]:
    return window.of(_profile(request, slug).cases.select_related("project"))


@golden_router.post("/profiles/{slug}/cases", response={201: CaseOut})
def create_case(request: ApiRequest, slug: str, body: CaseIn) -> Status[Case]:
    case = Case(profile=_profile(request, slug))
    cases.case_save(request.auth, case, **body.model_dump())
    return Status(201, case)


@golden_router.post("/profiles/{slug}/cases/import", response=Page[Imported])
def import_cases(request: ApiRequest, slug: str) -> dict[str, Any]:
    """The body is JSON Lines, with a case on each line. Only `prompt` is required.

    A line updates the case of the same name. A bad line fails alone, and the reply says why.
    """
    report = cases_import(request.auth, _profile(request, slug), request.body)
    return {"items": report, "count": len(report)}


@golden_router.patch("/profiles/{slug}/cases/{int:case_id}", response=CaseOut)
def update_case(request: ApiRequest, slug: str, case_id: int, body: CaseChange) -> Case:
    case = cases.get_case(_profile(request, slug), case_id)
    cases.case_save(request.auth, case, **body.model_dump(exclude_unset=True))
    return case


@golden_router.delete("/profiles/{slug}/cases/{int:case_id}", response={204: None})
def delete_case(request: ApiRequest, slug: str, case_id: int) -> Status[None]:
    cases.case_delete(request.auth, cases.get_case(_profile(request, slug), case_id))
    return Status(204, None)


@golden_router.get("/profiles/{slug}/audits", response=Page[AuditOut])
def list_audits(request: ApiRequest, slug: str, window: Query[Window]) -> dict[str, Any]:
    return window.of(evaluations.visible_evaluations(request.auth, _profile(request, slug)))


@golden_router.post("/profiles/{slug}/audits", response={201: AuditOut})
def start_audit(request: ApiRequest, slug: str, body: AuditIn | None = None) -> Status[Evaluation]:
    """Queues a run for each case. Their tool calls are real, and their spend counts against caps.

    With `proposal`, both the current version and the proposed values are audited.
    """
    profile = _profile(request, slug)
    if body and body.proposal is not None:
        return Status(201, evaluations.proposal_evaluate(request.auth, profile, body.proposal))
    return Status(201, evaluations.evaluation_start(request.auth, profile))


@golden_router.get("/profiles/{slug}/audits/{int:audit_id}", response=AuditOut)
def read_audit(request: ApiRequest, slug: str, audit_id: int) -> Evaluation:
    """`summary.status` is `running`, `finished`, `incomplete` or `cancelled`.

    It is incomplete if fewer than half of its cases could be counted. A figure that is null was not
    measured. Rates come with their 95% Wilson interval.
    """
    return evaluations.get_evaluation(request.auth, _profile(request, slug), audit_id)


@golden_router.post("/profiles/{slug}/audits/{int:audit_id}/cancel", response=AuditOut)
def cancel_audit(request: ApiRequest, slug: str, audit_id: int) -> Evaluation:
    """Cancels its unfinished runs and judges. A proposal's audit takes its baseline with it."""
    return evaluations.evaluation_cancel(request.auth, _profile(request, slug), audit_id)


@golden_router.patch(
    "/profiles/{slug}/audits/{int:audit_id}/results/{int:result_id}", response=ResultOut
)
def mark_result(
    request: ApiRequest, slug: str, audit_id: int, result_id: int, body: MarkIn
) -> Result:
    """A mark of false fails the case. True does not excuse a failed check, and null clears it."""
    evaluation = evaluations.get_evaluation(request.auth, _profile(request, slug), audit_id)
    return evaluations.result_mark(request.auth, evaluation, result_id, passed=body.passed)


def _rated(run: Run, success: bool) -> Rated:
    word, age = word_on(run), timesince(run.created_at, depth=1).replace("\xa0", " ")
    facts = [run.plan["agent"], run.repository, run.branch, f"started {age} ago"]
    return Rated(
        success=success,
        run_id=run.pk,
        counts_as=word.success if word else success,
        summary=", ".join(filter(None, facts)),
        page=run.workspace.url("run", run.pk),
    )


def _governor_out(actor: Actor, slug: str) -> dict[str, Any]:
    overview = Overview(actor, get_profile(actor, slug=slug))
    proposals = [_proposal_out(row.decision) for row in overview.proposals]
    return {
        "frozen": overview.freeze is not None if overview.shows_drift else None,
        "drift": overview.freeze and overview.freeze.finding,
        "proposals": proposals if overview.shows_drift else None,
        "audit": overview.evaluation,
        "models": overview.models,
    }


def _proposal_out(decision: Decision) -> dict[str, Any]:
    before, after = decision.payload["before"], decision.payload["values"]
    return {
        "id": decision.pk,
        "title": decision.title,
        "diff": {name: {"before": before[name], "after": after[name]} for name in after},
        "evidence": decision.payload["evidence"],
    }


def _profile(request: ApiRequest, slug: str) -> Profile:
    return get_profile(request.auth, slug=slug.lower())
