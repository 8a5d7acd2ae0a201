from datetime import datetime
from typing import Any

from django.core.exceptions import ValidationError
from ninja import Query, Router, Schema
from pydantic import StrictBool

from agentsettings.web.api import Cursor, Feed, Input, Page, Window
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.endpoints import ApiRequest, Token
from governor.inbox.enclosures import whole_payload
from governor.inbox.kinds import KINDS, Answer
from governor.inbox.models import Decision, Service, Status
from governor.inbox.selectors import visible_decisions
from governor.inbox.services import decision_take, get_decision

router = Router(tags=["inbox"])
notifications_router = Router(tags=["notifications"])
decide = Token(Right.RUN)  # A decision's kind says what more it needs.


class AnswerIn(Input):
    note: str = ""
    confirmation: str = ""
    for_rest_of_run: StrictBool = False


class DecisionOut(Schema):
    id: int
    kind: str
    status: Status
    title: str
    run: int | None
    profile: str | None
    payload: dict[str, Any] | None
    created_at: datetime
    expires_at: datetime | None
    decided_by: str
    decided_at: datetime | None
    note: str | None
    sequel: str


class ChannelOut(Schema):
    name: str
    service: Service
    last_tried_at: datetime | None
    last_error: str


@router.get("/decisions", response=Feed[DecisionOut])
def list_decisions(
    request: ApiRequest, cursor: Query[Cursor], status: Status | None = None, kind: str = ""
) -> dict[str, Any]:
    if kind and kind not in KINDS:
        raise ValidationError({"kind": f"Must be one of {', '.join(sorted(KINDS))}."})
    found = cursor.of(visible_decisions(request.auth, status=status or "", kind=kind))
    items = [_described(request.auth, decision, whole=False) for decision in found["items"]]
    return found | {"items": items}


@router.get("/decisions/{int:decision_id}", response=DecisionOut)
def read_decision(request: ApiRequest, decision_id: int) -> DecisionOut:
    return _described(request.auth, get_decision(request.auth, decision_id))


@router.post("/decisions/{int:decision_id}/approve", response=DecisionOut, auth=decide)
def approve(request: ApiRequest, decision_id: int, body: AnswerIn | None = None) -> DecisionOut:
    return _take(request.auth, decision_id, body, approves=True)


@router.post("/decisions/{int:decision_id}/reject", response=DecisionOut, auth=decide)
def reject(request: ApiRequest, decision_id: int, body: AnswerIn | None = None) -> DecisionOut:
    return _take(request.auth, decision_id, body, approves=False)


@notifications_router.get("/channels", response=Page[ChannelOut])
def list_channels(request: ApiRequest, window: Query[Window]) -> dict[str, Any]:
    return window.of(request.auth.workspace.channels.all())


def _take(actor: Actor, decision_id: int, body: AnswerIn | None, *, approves: bool) -> DecisionOut:
    answer = Answer(approves, **(body.model_dump() if body else {}))
    return _described(actor, decision_take(actor, decision_id, answer))


def _described(actor: Actor, decision: Decision, *, whole: bool = True) -> DecisionOut:
    kind = KINDS[decision.kind]
    shows_details = kind.shows_details_to(actor, decision)
    payload = whole_payload(decision) if whole and shows_details else decision.payload
    return DecisionOut(
        id=decision.pk,
        kind=decision.kind,
        status=decision.current_status,
        title=decision.title,
        run=decision.run_id,
        profile=decision.profile.slug if decision.profile else None,
        payload=payload if shows_details else None,
        created_at=decision.created_at,
        expires_at=decision.expires_at,
        decided_by=decision.decided_by,
        decided_at=decision.decided_at,
        note=decision.note if shows_details else None,
        sequel=kind.sequel(decision) if shows_details else "",
    )
