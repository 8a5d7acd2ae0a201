"""Whether a tool call may go ahead. Every answer leaves a row in the audit log.

`admit` finds the tool and asks the policy. It then refuses the call, holds it for a person, or
charges it to the run's budgets. Once a held call is approved, `admit_approved` checks it again.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

from django.core.exceptions import ValidationError
from django.db import transaction

from agentsettings.common.autonomy import Effect
from agentsettings.common.characters import storable
from agentsettings.common.errors import Forbidden, NotFound, Refusal, explain
from agentsettings.common.masks import mask
from agentsettings.common.validation import TOO_DEEP, is_too_deep, require_storable
from agentsettings.workspaces.access import lock_workspace
from agentsettings.workspaces.models.audit import Outcome
from capabilities.mcps.client.targets import Target, UpstreamError
from capabilities.tools import Tier, Tool
from governor.gateway import auditing, budgets
from governor.gateway.builtins.registry import as_called, require_valid
from governor.gateway.holds import closing, ledger
from governor.gateway.models import HeldCall
from governor.gateway.sessions import Session, Sessions, Unauthenticated
from governor.inbox.models import Decision, Status
from profiles.policy import Verdict, decide

WITHHELD = "It concerns personal memory."
# For runs that do not wait for answers, which could otherwise flood the inbox.
MAX_PENDING_REQUESTS = 20


class CallRefused(Refusal):
    """Worded for the model: the reason, and what would change it."""

    def __init__(self, tool: Tool, rule: str, remedy: str) -> None:
        super().__init__(f"{tool.name} was refused: {rule}. {remedy}".strip())
        self.rule = rule


class UnknownTool(Refusal):
    pass


@dataclass(frozen=True)
class Call:
    session: Session
    tool: Tool
    arguments: dict[str, Any]

    @property
    def shown_arguments(self) -> dict[str, Any]:
        """What admins see, once it is masked, in the audit log and the inbox."""
        return {"withheld": WITHHELD} if self.tool.is_personal else self.arguments

    def masked_arguments(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """As the inbox shows them, and as it does when an admin asks to see more."""
        shown, secrets = self.shown_arguments, self.session.toolbox.secrets
        return mask(shown, secrets), mask(shown, secrets, by_name=False)

    def record(self, outcome: Outcome, rule: str, decision_id: int | None = None) -> int:
        run, secrets, shown = self.session.run, self.session.toolbox.secrets, self.shown_arguments
        return auditing.record_call(
            run, self.tool.name, shown, outcome, rule, secrets, decision_id=decision_id
        )

    def refuse(self, rule: str, remedy: str, outcome: Outcome = Outcome.DENIED) -> NoReturn:
        self.record(outcome, rule)
        raise CallRefused(self.tool, rule, remedy)


@dataclass(frozen=True)
class Admitted:
    """A call that may be made. Its budgets are charged and its audit row is committed."""

    call: Call
    target: Target | None
    """The server to forward to. None for a built-in tool, or one that runs beside the agent."""
    event_id: int
    approval: Decision | None = None
    charge_id: int | None = None


@dataclass(frozen=True)
class Held:
    hold_id: int
    is_refused_for_now: bool = False
    """Nobody has decided yet, and this run does not wait for answers."""


def admit(session: Session, name: str, arguments: dict[str, Any]) -> Admitted | Held:
    call = Call(session, _find(session, name, arguments), arguments)
    verdict = _judge(call)
    asks, rule = needs_a_person(session, call.tool, verdict), verdict.rule
    with _refusing(call):
        if asks:
            if (approver := ledger.standing_approver(session.run, call.tool)) is None:
                return _hold(call, verdict)
            rule += f"; {approver} approved it for the run"
        # The agent may be repeating an approved call whose reply it lost. It must not run twice.
        if (asks or call.tool.writes) and _has_an_answer_waiting(call):
            return _hold(call, verdict)
        return _charge(call, rule)


def as_plain_read(
    session: Session, name: str, arguments: dict[str, Any]
) -> tuple[Call, str] | None:
    """The call and its rule, if it is an upstream read that the policy allows. Most calls are."""
    tool = session.inventory.find(name)
    if tool is None or tool.server_id is None or tool.writes or not session.reaches(tool):
        return None
    verdict = decide(session.access, tool)
    if verdict.effect is not Effect.ALLOW or is_too_deep(arguments):
        return None
    return Call(session, tool, arguments), verdict.rule


def admit_read(call: Call, rule: str) -> Admitted | None:
    """`admit` for a plain read, in a transaction that it shares. None if its session is stale."""
    if not call.session.is_current():
        return None
    with _refusing(call):
        return _spend(call, rule)


def admit_use(session: Session, subject: Tool, shown: dict[str, Any]) -> Admitted:
    """`admit` for a prompt or a resource. Those are only read, so nobody is ever asked."""
    call = Call(session, subject, shown)
    verdict = _judge(call)
    if verdict.effect is not Effect.ALLOW:
        call.refuse(verdict.rule, verdict.remedy)
    with _refusing(call):
        return _charge(call, verdict.rule)


def admit_approved(
    sessions: Sessions, asker: Session, name: str, arguments: dict[str, Any], approval: Decision
) -> Admitted:
    """Checks everything again, because much can have changed while the call waited."""
    try:
        session = _afresh(sessions, asker)
        call = Call(session, _find(session, name, arguments), arguments)
        verdict = _judge(call)
        _require_as_approved(call, approval)
        with _refusing(call), transaction.atomic():
            admitted = _charge(call, f"{verdict.rule}; {approval.decided_by} approved it")
            closing.drop_arguments(approval)
            return replace(admitted, approval=approval)
    except Refusal as refusal:
        why = refusal.rule if isinstance(refusal, CallRefused) else str(refusal).rstrip(".")
        closing.drop_arguments(approval, not_made=why)
        raise


def refuse_unsent(admitted: Admitted, why: str) -> None:
    """For a call that was admitted, but stopped before it reached its server."""
    auditing.record_unsent(admitted.event_id, why)
    _refund(admitted, why)


def record_unsent_failure(admitted: Admitted, error: str) -> None:
    """For a call whose server could not be reached or started."""
    record_failure(admitted, error)
    _refund(admitted, "its server could not be reached")


def record_failure(admitted: Admitted, error: str) -> None:
    call = admitted.call
    shown = WITHHELD if call.tool.is_personal else error
    auditing.record_failure(admitted.event_id, shown, call.session.toolbox.secrets)


def record_relayed_failure(session: Session, event_id: int, error: str) -> None:
    """The agent has the relay's token too, so this changes only the run's own relayed calls."""
    name = auditing.tool_allowed_by(event_id, session.run)
    if name is None or name.partition(".")[0] not in (session.access.relayed or ()):
        raise NotFound("This run has no such ticket.")
    auditing.record_failure(event_id, error, session.toolbox.secrets)


def needs_a_person(session: Session, tool: Tool, verdict: Verdict) -> bool:
    is_question = tool.name == ledger.ASKING_TOOL and session.access.interactive_approvals
    return is_question or verdict.effect is Effect.ASK


def _find(session: Session, name: str, arguments: dict[str, Any]) -> Tool:
    if tool := session.inventory.find(name):
        return as_called(session, tool, arguments)
    secrets = session.toolbox.secrets
    label = storable(mask(name, secrets, shown=200)[:200])
    auditing.record_call(
        session.run, label, arguments, Outcome.DENIED, auditing.NO_SUCH_TOOL, secrets
    )
    raise UnknownTool(f"Unknown tool: {label}")


def _judge(call: Call) -> Verdict:
    """Refuses a call that no approval could let through."""
    verdict = decide(call.session.access, call.tool)
    if verdict.effect is Effect.DENY:
        call.refuse(verdict.rule, verdict.remedy)
    if is_too_deep(call.arguments):
        call.refuse("its arguments are not valid", TOO_DEEP, Outcome.FAILED)
    if not call.session.reaches(call.tool):
        call.refuse("its server is not running here", "Call only the tools that are listed.")
    if call.tool.tier is Tier.DEPLOY and not call.session.run.workspace.deploy_secret:
        call.refuse("the workspace has no deploy secret", "An owner can set one under General.")
    return verdict


@contextmanager
def _refusing(call: Call) -> Iterator[None]:
    """Turns errors into refusals. It goes outside any transaction, so the audit row is kept."""
    try:
        yield
    except budgets.OverBudget as spent:
        call.refuse(spent.rule, spent.remedy, Outcome.OVER_BUDGET)
    except UpstreamError as error:
        call.refuse("its server is not set up", str(error), Outcome.FAILED)
    except ValidationError as error:
        call.refuse("its arguments are not valid", explain(error), Outcome.FAILED)


def _charge(call: Call, rule: str) -> Admitted:
    if call.tool.tier.writes:  # Checked first, so that a typo does not use up a write.
        require_valid(call.tool, call.arguments)
    with transaction.atomic():
        return _spend(call, rule)


def _spend(call: Call, rule: str) -> Admitted:
    """In a transaction. For a read it refuses before it spends, so there is nothing to undo."""
    session, tool = call.session, call.tool
    server_id = None if tool.beside_agent else tool.server_id
    target = session.toolbox.target(server_id) if server_id else None
    charge_id = budgets.spend(session, tool)
    return Admitted(call, target, call.record(Outcome.ALLOWED, rule), charge_id=charge_id)


def _afresh(sessions: Sessions, asker: Session) -> Session:
    try:
        return sessions.current(asker)
    except Unauthenticated:
        raise Forbidden("The run has ended.") from None


def _has_an_answer_waiting(call: Call) -> bool:
    """Whether the same call was held earlier and has been decided. If undecided, withdraws it."""
    earlier = partial(ledger.undelivered, call.session.run, call.tool, call.arguments)
    if earlier() is None:
        return False
    with transaction.atomic():
        lock_workspace(call.session.run.workspace_id)
        if (hold := earlier()) is None:
            return False
        is_approved = hold.decision.status == Status.APPROVED and not closing.why_stopped(hold)
        if is_approved or hold.decision.status == Status.REJECTED:
            return True
        ledger.supersede(hold, "The call was repeated, and no longer needed approval.")
        return False


def _hold(call: Call, verdict: Verdict) -> Held:
    """Raises a request in the inbox, or finds the one that the same call raised earlier."""
    session, tool = call.session, call.tool
    require_storable(call.arguments)
    require_valid(tool, call.arguments)
    # Only a new request needs masked arguments. Masking can be slow, so it comes before the lock.
    is_repeat = ledger.undelivered(session.run, tool, call.arguments) is not None
    masked = None if is_repeat else call.masked_arguments()
    with transaction.atomic():
        lock_workspace(session.run.workspace_id)
        budgets.lock_count(session)  # First, as `spend` does, or the two could deadlock.
        budgets.spend_read(session.run.pk)  # Asking is not free, or a run could flood the inbox.
        hold = _earlier_hold(call)
        if hold is None:
            _require_room_to_ask(call, verdict)
            shown, on_request = masked or call.masked_arguments()
            hold = ledger.open_hold(
                session.run, tool, call.arguments, shown, on_request, verdict.rule
            )
        if why := closing.why_stopped(hold):
            call.record(Outcome.DENIED, f"{verdict.rule}; {why}", hold.pk)
        elif hold.decision.status == Status.APPROVED:
            call.record(Outcome.APPROVED, verdict.rule, hold.pk)
        else:
            call.record(Outcome.HELD, verdict.rule, hold.pk)
            if not verdict.pauses:
                return Held(hold.pk, is_refused_for_now=True)
            ledger.mark_awaited([hold.pk])
    return Held(hold.pk)


def _earlier_hold(call: Call) -> HeldCall | None:
    hold = ledger.undelivered(call.session.run, call.tool, call.arguments)
    is_pending = hold and hold.decision.current_status is Status.PENDING
    if hold and is_pending and hold.decision.payload.get("version", "") != call.tool.version:
        ledger.supersede(hold, "The script changed, and the call was asked about anew.")
        return None
    return hold


def _require_room_to_ask(call: Call, verdict: Verdict) -> None:
    """Nobody is asked to approve a call that its budgets would refuse anyway."""
    budgets.require_room(call.session, call.tool.tier)
    budgets.require_call_left(call.session, call.tool)
    if not verdict.pauses and ledger.count_pending(call.session.run) >= MAX_PENDING_REQUESTS:
        raise budgets.OverBudget(
            f"the run has {MAX_PENDING_REQUESTS} requests waiting in the inbox",
            "Call again once some are decided.",
        )


def _require_as_approved(call: Call, approval: Decision) -> None:
    if approval.payload.get("version", "") != call.tool.version:
        call.refuse("what it runs changed after it was asked about", "Call again to ask anew.")
    if call.tool.tier is Tier.DEPLOY and approval.payload["tier"] != Tier.DEPLOY:
        call.refuse("it moved to the deploy tier after it was approved", "Call again to ask anew.")


def _refund(admitted: Admitted, why: str) -> None:
    budgets.refund(admitted.call.session, admitted.charge_id)
    if admitted.approval:
        closing.drop_arguments(admitted.approval, not_made=why)
