from datetime import datetime
from typing import Any

from django.core.exceptions import ValidationError
from ninja import Field, Query, Router, Schema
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
    note: str = Field(
        "", description="The answer to a question, or what the agent is told of a rejection."
    )
    confirmation: str = Field("", description="The workspace's deploy secret, for a deploy call.")
    for_rest_of_run: StrictBool = Field(
        False,
        description="Also approves the run's later calls to this tool, with any arguments, for up"
        " to an hour. Not for a destructive or deploy call, or one that a rule asks "
        "about.",
    )


class DecisionOut(Schema):
    id: int
    kind: str
    status: Status
    title: str
    run: int | None
    profile: str | None
    payload: dict[str, Any] | None = Field(
        description="Its details, with credentials masked. Null if they are not for you to see."
    )
    created_at: datetime
    expires_at: datetime | None
    decided_by: str
    decided_at: datetime | None
    note: str | None
    sequel: str = Field(
        description="What came of it, such as why an approved call was not made. Often empty."
    )


class ChannelOut(Schema):
    name: str
    service: Service
    last_tried_at: datetime | None
    last_error: str


@router.get("/decisions", response=Feed[DecisionOut])
def list_decisions(
    request: ApiRequest, cursor: Query[Cursor], status: Status | None = None, kind: str = ""
) -> dict[str, Any]:
    """The decisions that you may see, newest first.

    A call with over 16,000 characters of arguments has null for `payload.arguments`, and their
    start in `payload.preview`. Read that decision by its id before you approve it.
    """
    if kind and kind not in KINDS:
        raise ValidationError({"kind": f"Must be one of {', '.join(sorted(KINDS))}."})
    found = cursor.of(visible_decisions(request.auth, status=status or "", kind=kind))
    items = [_described(request.auth, decision, whole=False) for decision in found["items"]]
    return found | {"items": items}


@router.get("/decisions/{int:decision_id}", response=DecisionOut)
def read_decision(request: ApiRequest, decision_id: int) -> DecisionOut:
    """One decision, with the whole of a call's arguments."""
    return _described(request.auth, get_decision(request.auth, decision_id))


@router.post("/decisions/{int:decision_id}/approve", response=DecisionOut, auth=decide)
def approve(request: ApiRequest, decision_id: int, body: AnswerIn | None = None) -> DecisionOut:
    """409 unless the decision is pending, or if approving could no longer work.

    Deciding takes `admin` scope, since an agent may hold a token with any other. The token must be
    an admin's, even for a question, unless a rule leaves the call to its person's team.
    """
    return _take(request.auth, decision_id, body, approves=True)


@router.post("/decisions/{int:decision_id}/reject", response=DecisionOut, auth=decide)
def reject(request: ApiRequest, decision_id: int, body: AnswerIn | None = None) -> DecisionOut:
    """409 unless the decision is pending. Whoever may approve it may reject it."""
    return _take(request.auth, decision_id, body, approves=False)


@notifications_router.get("/channels", response=Page[ChannelOut])
def list_channels(request: ApiRequest, window: Query[Window]) -> dict[str, Any]:
    """How each channel's last delivery went. Its address is never shown."""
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
