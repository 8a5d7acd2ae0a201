"""The audit rows that the gateway writes."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

from django.db import connection
from django.db.models import QuerySet, TextField, Value
from django.db.models.functions import Concat
from django.utils import timezone
from prometheus_client import Counter

from agentsettings.common.characters import storable
from agentsettings.common.depth import TOO_DEEP, is_too_deep
from agentsettings.common.errors import Refusal
from agentsettings.common.masks import LONGEST_TOKEN, mask
from agentsettings.common.validation import is_storable
from agentsettings.server.metrics import REGISTRY
from agentsettings.workspaces.audit import Action
from agentsettings.workspaces.chain.amending import amend
from agentsettings.workspaces.models import AuditEvent
from agentsettings.workspaces.models.audit import (
    AUDITED_ARGUMENTS_LENGTH,
    TOOL_CALLED,
    TOOL_HELD,
    Outcome,
)
from governor.gateway.database import statement
from governor.inbox.models import Decision
from governor.protocol.masking import masked_footprint
from governor.runs.models import Run

AUDITED_FOOTPRINT_LENGTH = 8000
AUDITED_RULE_LENGTH = 2000
AUDITED_ERROR_LENGTH = 1000
# Searching longer arguments for a footprint's credentials would hold up other calls.
SEARCHED_ARGUMENTS_LENGTH = 250_000
INSERT_EVENT = statement(
    """
    INSERT INTO {event.table} (
        {event.created_at}, {event.workspace}, {event.actor},
        {event.run_id}, {event.profile_id}, {event.profile_version},
        {event.action}, {event.target}, {event.outcome}, {event.rule}, {event.detail}
    ) VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s) RETURNING {event.id}
    """,
    event=AuditEvent,
)

CALLS = Counter("agentsettings_tool_calls", "Calls decided.", ["outcome"], registry=REGISTRY)
FAILURES = Counter("agentsettings_tool_failures", "Admitted calls that failed.", registry=REGISTRY)


class GatewayAction(Action):
    TOOL_CALLED = TOOL_CALLED, "called"
    TOOL_HELD = TOOL_HELD, "asked to call"
    SESSION_REFUSED = "session.refused", "was refused a session for"


def record_call(
    run: Run,
    name: str,
    arguments: dict[str, Any],
    outcome: Outcome,
    rule: str,
    secrets: Sequence[str] = (),
    *,
    footprint: dict[str, Any] | None = None,
    rule_name: str = "",
    watched: Mapping[str, str] | None = None,
    decision_id: int | None = None,
    approved_by: str = "",
    at: datetime | None = None,
) -> int:
    """With a `decision_id`, the row says that a person was asked, and later how that ended."""
    action = GatewayAction.TOOL_HELD if decision_id else GatewayAction.TOOL_CALLED
    where_they_apply = {
        "footprint": footprint and _auditable_footprint(footprint, arguments, secrets),
        "rule": rule_name,
        "watched": watched,
        "decision": decision_id,
        "approved_by": approved_by,
    }
    detail = {"arguments": _auditable(arguments, secrets)}
    detail |= {key: value for key, value in where_they_apply.items() if value}
    rule = _auditable_rule(rule[:LONGEST_TOKEN], tuple(secrets))
    event_id = _record(run, action, name, outcome, rule, detail, at)
    CALLS.labels(outcome.value).inc()
    return event_id


def record_failure(event_id: int, error: str, secrets: Sequence[str]) -> None:
    """An admitted call went wrong."""
    FAILURES.inc()
    shown = storable(mask(error, secrets, shown=AUDITED_ERROR_LENGTH)[:AUDITED_ERROR_LENGTH])
    event = AuditEvent.objects.filter(pk=event_id)
    if detail := event.values_list("detail", flat=True).first():
        amend(event, outcome=Outcome.FAILED, detail=detail | {"error": shown})


def record_unsent(event_id: int, why: str) -> None:
    """An admitted call was stopped at the last moment."""
    _deny(AuditEvent.objects.filter(pk=event_id), why)


def record_approved(decision: Decision) -> None:
    held = _held_events(decision).filter(outcome=Outcome.HELD)
    for pk, detail in held.values_list("pk", "detail"):
        detail["approved_by"] = decision.decided_by
        amend(held.filter(pk=pk), outcome=Outcome.APPROVED, detail=detail)


def record_stopped(decision: Decision, why: str) -> None:
    _deny(_held_events(decision).exclude(outcome=Outcome.DENIED), why)


def record_refused_session(run: Run, refusal: Refusal) -> None:
    _record(run, GatewayAction.SESSION_REFUSED, str(run), Outcome.DENIED, str(refusal), {})


def tool_allowed_by(event_id: int, run: Run) -> str | None:
    """The tool's name, if that row is of a call by this run that was allowed and has not failed."""
    calls = AuditEvent.objects.filter(run_id=run.pk, action=TOOL_CALLED, outcome=Outcome.ALLOWED)
    return calls.filter(pk=event_id).values_list("target", flat=True).first()


def _record(
    run: Run,
    action: Action,
    target: str,
    outcome: Outcome,
    rule: str,
    detail: dict[str, Any],
    at: datetime | None = None,
) -> int:
    created_at = connection.ops.adapt_datetimefield_value(at or timezone.now())
    values = [
        created_at, run.workspace_id, run.person.email,
        run.pk, run.profile_id, run.profile.version if run.profile else None,
        action.value, target, outcome.value, rule, json.dumps(detail),
    ]  # fmt: skip
    with connection.cursor() as cursor:
        cursor.execute(INSERT_EVENT, values)
        return int(cursor.fetchall()[0][0])


def _held_events(decision: Decision) -> QuerySet[AuditEvent]:
    """The rows that say the decision was asked for: one for the call, and one for each repeat."""
    of_its_run = AuditEvent.objects.filter(run_id=decision.run_id or 0, action=TOOL_HELD)
    return of_its_run.filter(detail__decision=decision.pk)


def _deny(events: QuerySet[AuditEvent], why: str) -> None:
    rule = Concat("rule", Value(f"; {mask(why)}"), output_field=TextField())
    amend(events, outcome=Outcome.DENIED, rule=rule)


def _auditable(arguments: dict[str, Any], secrets: Sequence[str]) -> Any:
    """The masked arguments, or the start of their JSON if they are too long or odd to store."""
    if is_too_deep(arguments):
        return TOO_DEEP
    masked = mask(arguments, secrets, shown=AUDITED_ARGUMENTS_LENGTH)
    text = json.dumps(masked)
    if len(text) <= AUDITED_ARGUMENTS_LENGTH and is_storable(masked):
        return masked
    return text[:AUDITED_ARGUMENTS_LENGTH]


def _auditable_footprint(
    footprint: dict[str, Any], arguments: dict[str, Any], secrets: Sequence[str]
) -> dict[str, Any] | None:
    """None if it is too long or odd to store, since a part of one would mislead a replay."""
    if len(json.dumps(footprint)) > AUDITED_FOOTPRINT_LENGTH or not is_storable(footprint):
        return None
    if is_too_deep(arguments) or len(json.dumps(arguments)) > SEARCHED_ARGUMENTS_LENGTH:
        return None
    return masked_footprint(footprint, arguments, secrets)


@lru_cache(maxsize=512)
def _auditable_rule(rule: str, secrets: tuple[str, ...]) -> str:
    """It can quote a command or a person. Most calls repeat an earlier call's wording."""
    return storable(mask(rule, secrets)[:AUDITED_RULE_LENGTH])
