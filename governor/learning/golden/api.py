from datetime import datetime
from typing import Any

from ninja import Field, Query, Router, Schema, Status

from agentsettings.api import ApiRequest, Input, Page, Token, Window
from agentsettings.workspaces.access import Right
from agentsettings.workspaces.services.projects import DEFAULT_PROJECT
from governor.learning.golden import audits, cases
from governor.learning.golden.importing import Imported, cases_import
from governor.learning.golden.models import Audit, Case, Result
from governor.learning.golden.summaries import Summary, summarise
from profiles.models import Profile
from profiles.selectors import get_profile

router = Router(tags=["golden set"], auth=Token(Right.MANAGE))


class CaseIn(Input):
    name: str
    prompt: str
    project: str = DEFAULT_PROJECT
    checks: dict[str, Any] = Field(default_factory=dict)
    rubric: str = ""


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
    passed: bool | None
    reasons: list[str]
    cost: float | None
    judge_passed: bool | None
    judge_reason: str
    person_passed: bool | None
    verdict: bool | None = Field(description="`passed`, or false if a person failed it.")


class AuditOut(Schema):
    id: int
    proposal_id: int | None
    baseline_id: int | None
    created_at: datetime
    cancelled_by: str
    summary: Summary
    results: list[ResultOut]

    @staticmethod
    def resolve_summary(audit: Audit) -> Summary:
        return summarise(audit)


def _profile(request: ApiRequest, slug: str) -> Profile:
    return get_profile(request.auth, slug=slug.lower())


@router.get("/profiles/{slug}/cases", response=Page[CaseOut])
def list_cases(request: ApiRequest, slug: str, window: Query[Window]) -> dict[str, Any]:
    return window.of(_profile(request, slug).cases.select_related("project"))


@router.post("/profiles/{slug}/cases", response={201: CaseOut})
def create_case(request: ApiRequest, slug: str, body: CaseIn) -> Status[Case]:
    case = Case(profile=_profile(request, slug))
    cases.case_save(request.auth, case, **body.model_dump())
    return Status(201, case)


@router.post("/profiles/{slug}/cases/import", response=Page[Imported])
def import_cases(request: ApiRequest, slug: str) -> dict[str, Any]:
    """The body is JSON Lines."""
    report = cases_import(request.auth, _profile(request, slug), request.body)
    return {"items": report, "count": len(report)}


@router.patch("/profiles/{slug}/cases/{int:case_id}", response=CaseOut)
def update_case(request: ApiRequest, slug: str, case_id: int, body: CaseChange) -> Case:
    case = cases.get_case(_profile(request, slug), case_id)
    cases.case_save(request.auth, case, **body.model_dump(exclude_unset=True))
    return case


@router.delete("/profiles/{slug}/cases/{int:case_id}", response={204: None})
def delete_case(request: ApiRequest, slug: str, case_id: int) -> Status[None]:
    cases.case_delete(request.auth, cases.get_case(_profile(request, slug), case_id))
    return Status(204, None)


@router.get("/profiles/{slug}/audits", response=Page[AuditOut])
def list_audits(request: ApiRequest, slug: str, window: Query[Window]) -> dict[str, Any]:
    return window.of(audits.visible_audits(request.auth, _profile(request, slug)))


@router.post("/profiles/{slug}/audits", response={201: AuditOut})
def start_audit(request: ApiRequest, slug: str, body: AuditIn | None = None) -> Status[Audit]:
    profile = _profile(request, slug)
    if body and body.proposal is not None:
        return Status(201, audits.proposal_audit(request.auth, profile, body.proposal))
    return Status(201, audits.audit_start(request.auth, profile))


@router.get("/profiles/{slug}/audits/{int:audit_id}", response=AuditOut)
def read_audit(request: ApiRequest, slug: str, audit_id: int) -> Audit:
    return audits.get_audit(request.auth, _profile(request, slug), audit_id)


@router.post("/profiles/{slug}/audits/{int:audit_id}/cancel", response=AuditOut)
def cancel_audit(request: ApiRequest, slug: str, audit_id: int) -> Audit:
    return audits.audit_cancel(request.auth, _profile(request, slug), audit_id)


@router.patch("/profiles/{slug}/audits/{int:audit_id}/results/{int:result_id}", response=ResultOut)
def mark_result(
    request: ApiRequest, slug: str, audit_id: int, result_id: int, body: MarkIn
) -> Result:
    audit = audits.get_audit(request.auth, _profile(request, slug), audit_id)
    return audits.result_mark(request.auth, audit, result_id, passed=body.passed)
