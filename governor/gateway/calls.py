"""Admitting a tool call: policy, a person if need be, then budget. Always with an audit row."""

from dataclasses import dataclass
from typing import Any, NoReturn

from django.core.exceptions import ValidationError
from django.db import transaction

from agentsettings.autonomy import Effect
from agentsettings.characters import storable
from agentsettings.errors import Refusal, explain
from agentsettings.validation import TOO_DEEP, is_too_deep, require_storable
from agentsettings.workspaces.access import lock_workspace
from agentsettings.workspaces.models.audit import Outcome
from capabilities.tools import Tier, Tool
from capabilities.upstream.errors import UpstreamError
from capabilities.upstream.targets import Target
from governor.gateway import budgets
from governor.gateway.auditing import NO_SUCH_TOOL, record_call
from governor.gateway.builtins.registry import as_called, require_valid
from governor.gateway.holds import ledger
from governor.gateway.sessions import Session
from governor.inbox.models import Decision, Status
from profiles.policy import Verdict, decide

WITHHELD = "It concerns personal memory."


class CallRefused(Refusal):
    """Worded for the model: the reason, and what would change it."""


class UnknownTool(Refusal):
    pass


@dataclass(frozen=True)
class Call:
    session: Session
    tool: Tool
    arguments: dict[str, Any]

    @property
    def shown_arguments(self) -> dict[str, Any]:
        """What admins see, in the audit log and the inbox."""
        return {"withheld": WITHHELD} if self.tool.is_personal else self.arguments

    def record(self, outcome: Outcome, rule: str) -> int:
        return record_call(self.session.run, self.tool.name, self.shown_arguments, outcome, rule)

    def refuse(self, rule: str, remedy: str, outcome: Outcome = Outcome.DENIED) -> NoReturn:
        self.record(outcome, rule)
        raise CallRefused(f"{self.tool.name} was refused: {rule}. {remedy}".strip())


@dataclass(frozen=True)
class Admitted:
    """Paid for, with its audit row committed."""

    call: Call
    target: Target | None
    """None for a built-in tool, or one beside the agent."""
    event_id: int


@dataclass(frozen=True)
class Held:
    hold_id: int
    is_refused_for_now: bool
    """Nobody has decided yet, and the run does not pause for them."""


def admit(
    session: Session, name: str, arguments: dict[str, Any], approval: Decision | None = None
) -> Admitted | Held:
    """With the `approval` that a held call was waiting for, it is never held again."""
    call = Call(session, _find(session, name, arguments), arguments)
    verdict = decide(session.access, call.tool)
    _require_open(call, verdict)
    if approval and approval.payload.get("version", "") != call.tool.version:
        call.refuse("what it runs changed after it was asked about", "Call again to ask anew.")
    if call.tool.tier is Tier.DEPLOY:
        _require_deployable(call, approval)
    try:
        if approval is None and needs_a_person(session, call.tool, verdict):
            if (approver := ledger.standing_approver(session.run, call.tool)) is None:
                return _hold(call, verdict)
            return _pay(
                call, Outcome.ALLOWED, f"{verdict.rule}; {approver} approved it for the run"
            )
        if approval:
            return _pay(call, Outcome.ALLOWED, f"{verdict.rule}; {approval.decided_by} approved it")
        return _pay(call, Outcome.ALLOWED, verdict.rule)
    except budgets.OverBudget as spent:
        call.refuse(spent.rule, spent.remedy, Outcome.OVER_BUDGET)
    except UpstreamError as error:
        call.refuse("its server is not set up", str(error), Outcome.FAILED)
    except ValidationError as error:
        call.refuse("its arguments are not valid", explain(error), Outcome.FAILED)


def needs_a_person(session: Session, tool: Tool, verdict: Verdict) -> bool:
    is_question = tool.name == ledger.ASKING_TOOL and session.access.interactive_approvals
    return is_question or verdict.effect is Effect.ASK


def _find(session: Session, name: str, arguments: dict[str, Any]) -> Tool:
    if tool := session.toolbox.find(name):
        return as_called(session, tool, arguments)
    label = storable(name[:200])
    record_call(session.run, label, arguments, Outcome.DENIED, NO_SUCH_TOOL)
    raise UnknownTool(f"Unknown tool: {label}")


def _require_open(call: Call, verdict: Verdict) -> None:
    if verdict.effect is Effect.DENY:
        call.refuse(verdict.rule, verdict.remedy)
    if is_too_deep(call.arguments):
        call.refuse("its arguments are not valid", TOO_DEEP, Outcome.FAILED)
    if not call.session.reaches(call.tool):
        call.refuse("its server is not running here", "Call only the tools that are listed.")


def _require_deployable(call: Call, approval: Decision | None) -> None:
    if not call.session.run.workspace.deploy_secret:
        call.refuse("the workspace has no deploy secret", "An owner can set one under General.")
    if approval and approval.payload["tier"] != Tier.DEPLOY:
        call.refuse("it moved to the deploy tier after it was approved", "Call again to ask anew.")


def _pay(call: Call, outcome: Outcome, rule: str) -> Admitted:
    if call.tool.tier.writes:  # A slip costs none of a budget that does not refill.
        require_valid(call.tool, call.arguments)
    server_id = None if call.tool.beside_agent else call.tool.server_id
    target = call.session.toolbox.target(server_id) if server_id else None
    with transaction.atomic():
        budgets.reserve(call.session, call.tool.tier)
        budgets.take_call(call.session, call.tool)
        return Admitted(call, target, call.record(outcome, rule))


@transaction.atomic
def _hold(call: Call, verdict: Verdict) -> Held:
    session, tool = call.session, call.tool
    require_storable(call.arguments)
    require_valid(tool, call.arguments)
    lock_workspace(session.run.workspace_id)
    budgets.reserve(session, Tier.READ)  # Asking is not free, or a run could flood the inbox.
    hold = ledger.undelivered(session.run, tool, call.arguments)
    if hold is None:
        budgets.require_room(session, tool.tier)  # Nobody is asked about what cannot be paid for.
        budgets.require_call_left(session, tool)
        hold = ledger.open_hold(
            session.run, tool, call.arguments, call.shown_arguments, verdict.rule
        )
    call.record(Outcome.HELD, verdict.rule)
    is_pending = hold.decision.current_status is Status.PENDING
    return Held(hold.pk, is_refused_for_now=is_pending and not verdict.pauses)
