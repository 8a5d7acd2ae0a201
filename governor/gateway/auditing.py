"""The audit rows that the gateway writes."""

import json
from typing import Any

from prometheus_client import Counter

from agentsettings.characters import storable
from agentsettings.errors import Refusal
from agentsettings.operations.metrics import REGISTRY
from agentsettings.validation import is_storable
from agentsettings.workspaces.audit import Action
from agentsettings.workspaces.models import AuditEvent
from agentsettings.workspaces.models.audit import TOOL_CALLED, TOOL_HELD, Outcome
from governor.gateway import statements
from governor.runs.models import Run

AUDITED_ARGUMENTS_LENGTH = 4000
NO_SUCH_TOOL = "no such tool"

CALLS = Counter("agentsettings_tool_calls", "Calls decided.", ["outcome"], registry=REGISTRY)
FAILURES = Counter("agentsettings_tool_failures", "Admitted calls that failed.", registry=REGISTRY)


class GatewayAction(Action):
    TOOL_CALLED = TOOL_CALLED, "called"
    TOOL_HELD = TOOL_HELD, "asked to call"
    SESSION_REFUSED = "session.refused", "was refused a session for"


def record_call(run: Run, name: str, arguments: dict[str, Any], outcome: Outcome, rule: str) -> int:
    action = GatewayAction.TOOL_HELD if outcome is Outcome.HELD else GatewayAction.TOOL_CALLED
    event_id = _record(run, action, name, outcome, rule, {"arguments": _auditable(arguments)})
    CALLS.labels(outcome.value).inc()
    return event_id


def record_failure(event_id: int, arguments: dict[str, Any], error: str) -> None:
    """An admitted call went wrong."""
    FAILURES.inc()
    detail = {"arguments": _auditable(arguments), "error": storable(error[:1000])}
    AuditEvent.objects.filter(pk=event_id).update(outcome=Outcome.FAILED, detail=detail)


def record_refused_session(run: Run, refusal: Refusal) -> None:
    _record(run, GatewayAction.SESSION_REFUSED, str(run), Outcome.DENIED, str(refusal), {})


def _record(
    run: Run, action: Action, target: str, outcome: Outcome, rule: str, detail: dict[str, Any]
) -> int:
    return statements.insert_audit_event(
        workspace_id=run.workspace_id,
        actor=run.person.email,
        action=action.value,
        target=target,
        detail=detail,
        run_id=run.pk,
        profile_id=run.profile_id,
        profile_version=run.profile.version if run.profile else None,
        rule=rule,
        outcome=outcome.value,
    )


def _auditable(arguments: dict[str, Any]) -> Any:
    """The arguments, or the start of their JSON text if they are too long or odd to store."""
    text = json.dumps(arguments)
    if len(text) <= AUDITED_ARGUMENTS_LENGTH and is_storable(arguments):
        return arguments
    return text[:AUDITED_ARGUMENTS_LENGTH]
