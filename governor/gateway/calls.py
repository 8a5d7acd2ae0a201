"""Admitting a tool call: policy, then budget, with an audit row whatever the answer."""

import json
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from django.db import transaction

from agentsettings.autonomy import Effect
from agentsettings.errors import Refusal
from agentsettings.validation import UNSTORABLE, is_storable
from agentsettings.workspaces.audit import Action
from agentsettings.workspaces.models import AuditEvent
from capabilities.tools import Tool
from capabilities.upstream.errors import UpstreamError
from capabilities.upstream.targets import Target
from governor.gateway import budgets, statements
from governor.gateway.sessions import Session
from governor.runs.models import Run
from profiles.policy import decide

AUDITED_ARGUMENTS_LENGTH = 4000


class GatewayAction(Action):
    TOOL_CALLED = "tool.called", "called"
    SESSION_REFUSED = "session.refused", "was refused a session for"


class Outcome(StrEnum):
    ALLOWED = "allowed"
    UNATTENDED = "unattended"
    DENIED = "denied"
    OVER_BUDGET = "over_budget"
    FAILED = "failed"


class CallRefused(Refusal):
    """Worded for the model: the reason, and what would change it."""

    def __init__(self, tool: Tool, reason: str, remedy: str) -> None:
        super().__init__(f"{tool.name} was refused: {reason}. {remedy}")


class UnknownTool(Refusal):
    pass


@dataclass(frozen=True)
class Admitted:
    session: Session
    tool: Tool
    arguments: dict[str, Any]
    target: Target | None
    """None for a built-in tool."""
    event_id: int


def admit(session: Session, name: str, arguments: dict[str, Any]) -> Admitted:
    """Returns only once the call is paid for and its audit row is committed."""

    def record(target: str, outcome: Outcome, rule: str) -> int:
        detail = {"arguments": _auditable(arguments)}
        return _record(session.run, GatewayAction.TOOL_CALLED, target, outcome, rule, detail)

    tool = session.toolbox.find(name)
    if tool is None:
        label = UNSTORABLE.sub("?", name[:200])
        record(label, Outcome.DENIED, "no such tool")
        raise UnknownTool(f"Unknown tool: {label}")

    verdict = decide(session.access, tool)
    if verdict.effect is Effect.DENY:
        record(tool.name, Outcome.DENIED, verdict.rule)
        raise CallRefused(tool, verdict.rule, verdict.remedy)
    if verdict.effect is Effect.ASK:
        record(tool.name, Outcome.DENIED, verdict.rule)
        reason = f"it needs a person's approval, and nobody can be asked ({verdict.rule})"
        raise CallRefused(tool, reason, verdict.remedy)

    try:
        target = session.toolbox.target(tool.server_id) if tool.server_id else None
        with transaction.atomic():
            budgets.reserve(session, tool.tier)
            outcome = Outcome.UNATTENDED if verdict.unattended else Outcome.ALLOWED
            event_id = record(tool.name, outcome, verdict.rule)
        return Admitted(session, tool, arguments, target, event_id)
    except UpstreamError as error:
        record(tool.name, Outcome.FAILED, verdict.rule)
        raise CallRefused(tool, "its server is not set up", str(error)) from None
    except budgets.OverBudget as spent:
        record(tool.name, Outcome.OVER_BUDGET, spent.rule)
        raise CallRefused(tool, spent.rule, spent.remedy) from None


def record_failure(call: Admitted, error: str) -> None:
    """An admitted call went wrong."""
    detail = {"arguments": _auditable(call.arguments), "error": UNSTORABLE.sub("?", error[:1000])}
    AuditEvent.objects.filter(pk=call.event_id).update(outcome=Outcome.FAILED, detail=detail)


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
