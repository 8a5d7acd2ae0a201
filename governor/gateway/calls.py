"""Whether a call may go ahead. Every answer leaves a row in the audit log.

`judge` finds the tool and asks the policy. `admit` then refuses the call, has a person asked, or
charges it to the run's budgets. Once a held call is approved, `admit_approved` checks it again.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from django.core.exceptions import ValidationError
from django.db import transaction

from agentsettings.common.autonomy import NO_SUCH_TOOL, Effect
from agentsettings.common.characters import storable
from agentsettings.common.depth import TOO_DEEP, is_too_deep
from agentsettings.common.errors import Forbidden, NotFound, Refusal, explain
from agentsettings.common.masks import mask
from agentsettings.common.validation import require_storable
from agentsettings.workspaces.access import lock_workspace
from agentsettings.workspaces.models.audit import Outcome
from capabilities.mcps.client.targets import NeedsCredential, Target, UpstreamError
from capabilities.tools import Tier, Tool
from governor.gateway import auditing, budgets
from governor.gateway.builtins.registry import as_called, require_valid
from governor.gateway.holds import closing, ledger
from governor.gateway.judging import WITHHELD, Call, CallRefused, Request, judge_as, listed_tool
from governor.gateway.models import HeldCall
from governor.gateway.sessions import Session, Sessions, Unauthenticated
from governor.inbox.models import Decision, Status
from profiles.policy import Verdict

# For runs that do not wait for answers, which could otherwise flood the inbox.
MAX_PENDING_REQUESTS = 20


class UnknownTool(Refusal):
    pass


@dataclass(frozen=True)
class Admitted:
    """A call that may be made. Its budgets are charged and its audit row is committed."""

    call: Call
    target: Target | None
    """The server to forward to. None for a built-in tool, or one on the agent's machine."""
    event_id: int
    approval: Decision | None = None
    charge_id: int | None = None


@dataclass(frozen=True)
class Held:
    call: Call
    hold_id: int
    is_refused_for_now: bool = False
    """Nobody has decided yet, and this run does not wait for answers."""


@dataclass(frozen=True)
class Prompted:
    """The CLI is to ask its person itself. We never hear their answer."""

    call: Call


def judge(session: Session, request: Request) -> Call:
    """Finds the tool, which may read the database, and asks the policy."""
    if tool := listed_tool(session, request):
        return judge_as(as_called(session, tool, request.arguments), session, request)
    secrets = session.secrets
    label = storable(mask(request.name, secrets, shown=200)[:200])
    auditing.record_call(
        session.run, label, request.arguments, Outcome.DENIED, NO_SUCH_TOOL, secrets
    )
    raise UnknownTool(f"Unknown tool: {label}")


def admit(call: Call) -> Admitted | Held | Prompted:
    _require_possible(call)
    asks, sequel, approver = needs_a_person(call.session, call.tool, call.verdict), "", None
    with _refusing(call):
        if asks and (approver := ledger.standing_approver(call)):
            sequel = f"{approver} approved it for the run"
        elif asks and call.request.can_prompt and (call.verdict.by_level or call.is_for_person):
            call.record(Outcome.PROMPTED, "left to the CLI's own prompt")
            return Prompted(call)
        elif asks:
            return _hold(call)
        # The agent may be repeating an approved call whose reply it lost. It must not run twice.
        if (asks or call.tool.writes) and _has_an_answer_waiting(call):
            return _hold(call)
        return _charge(call, sequel, approver or "")


def judge_if_usual(session: Session, request: Request) -> Call | None:
    """`judge` without the database, for an upstream read or the CLI's own call. Most calls are."""
    tool = listed_tool(session, request)
    if tool is None or session.stop or not session.reaches(tool) or is_too_deep(request.arguments):
        return None
    if request.footprint is None and (tool.server_id is None or tool.writes):
        return None
    return judge_as(tool, session, request)


def admit_usual(call: Call) -> Admitted | None:
    """`admit` for a usual call that is allowed, in a shared transaction. None if it is stale."""
    if not call.session.is_current():
        return None
    with _refusing(call):
        return _spend(call)


def admit_use(call: Call) -> Admitted:
    """`admit` for a prompt or a resource. Those are only read, so nobody is ever asked."""
    _require_possible(call)
    if call.verdict.effect is Effect.ASK:
        call.deny(f"{call.verdict.remedy} Only a tool call can wait for approval.".strip())
    with _refusing(call):
        return _charge(call)


def admit_approved(sessions: Sessions, asked: Call, approval: Decision) -> Admitted:
    """Checks everything again, because much can have changed while the call waited."""
    try:
        session = _afresh(sessions, asked.session)
        call = asked if session is asked.session else judge(session, asked.request)
        _require_possible(call)
        _require_as_approved(call, approval)
        with _refusing(call), transaction.atomic():
            admitted = _charge(call, f"{approval.decided_by} approved it", approval.decided_by)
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
    auditing.record_failure(admitted.event_id, shown, call.session.secrets)


def record_relayed_failure(session: Session, event_id: int, error: str) -> None:
    """The agent has the relay's token too, so this changes only the run's own relayed calls."""
    name = auditing.tool_allowed_by(event_id, session.run)
    if name is None or name.partition(".")[0] not in (session.access.relayed or ()):
        raise NotFound("This run has no such ticket.")
    auditing.record_failure(event_id, error, session.secrets)


def needs_a_person(session: Session, tool: Tool, verdict: Verdict) -> bool:
    is_question = tool.name == ledger.ASKING_TOOL and session.access.interactive_approvals
    return is_question or verdict.effect is Effect.ASK


def _require_possible(call: Call) -> None:
    """Refuses a call that no approval could let through."""
    if call.verdict.effect is Effect.DENY:
        call.deny()
    if stop := call.session.stop:
        call.refuse(stop.why, f"Stop working. {stop.remedy}", Outcome.OVER_BUDGET)
    if is_too_deep(call.arguments):
        call.refuse("its arguments are not valid", TOO_DEEP, Outcome.FAILED)
    if not call.session.reaches(call.tool):
        call.refuse("its server is not running here", "Call only the tools that are listed.")
    if call.tool.tier is Tier.DEPLOY and not call.session.run.workspace.deploy_secret:
        call.refuse("the workspace has no deploy secret", "An owner sets one under Workspace.")


@contextmanager
def _refusing(call: Call) -> Iterator[None]:
    """Turns errors into refusals. It goes outside any transaction, so the audit row is kept."""
    try:
        yield
    except budgets.OverBudget as spent:
        call.refuse(spent.rule, spent.remedy, Outcome.OVER_BUDGET)
    except NeedsCredential:
        call.record(Outcome.FAILED, "its person has not connected its server")
        raise
    except UpstreamError as error:
        call.refuse("its server is not set up", str(error), Outcome.FAILED)
    except ValidationError as error:
        call.refuse("its arguments are not valid", explain(error), Outcome.FAILED)


def _charge(call: Call, sequel: str = "", approver: str = "") -> Admitted:
    if call.tool.tier.writes:  # Checked first, so that a typo does not use up a write.
        _require_valid(call)
    with transaction.atomic():
        return _spend(call, sequel, approver)


def _spend(call: Call, sequel: str = "", approver: str = "") -> Admitted:
    """In a transaction. For a read it refuses before it spends, so there is nothing to undo."""
    session, tool, target = call.session, call.tool, _target_for(call)
    charge_id = None if call.is_native else budgets.spend(session, tool)
    event_id = call.record(Outcome.ALLOWED, sequel, by=approver)
    return Admitted(call, target, event_id, charge_id=charge_id)


def _target_for(call: Call) -> Target | None:
    server_id = None if call.tool.beside_agent else call.tool.server_id
    return call.session.target(server_id) if server_id else None


def _require_valid(call: Call) -> None:
    if not call.is_native:
        require_valid(call.tool, call.arguments)


def _afresh(sessions: Sessions, asker: Session) -> Session:
    try:
        return sessions.current(asker)
    except Unauthenticated:
        raise Forbidden("The run has ended.") from None


def _has_an_answer_waiting(call: Call) -> bool:
    """Whether the same call was held earlier and has been decided. If undecided, withdraws it."""
    if ledger.undelivered(call) is None:
        return False
    with transaction.atomic():
        lock_workspace(call.session.run.workspace_id)
        if (hold := ledger.undelivered(call)) is None:
            return False
        is_approved = hold.decision.status == Status.APPROVED and not closing.why_stopped(hold)
        if is_approved or hold.decision.status == Status.REJECTED:
            return True
        ledger.supersede(hold, "The call was repeated, and no longer needed approval.")
        return False


def _hold(call: Call) -> Held:
    """Raises a request in the inbox, or finds the one that the same call raised earlier."""
    session = call.session
    require_storable(call.arguments)
    _require_valid(call)
    _target_for(call)  # Nobody is asked to approve a call that lacks its credential.
    # Only a new request needs masked arguments. Masking can be slow, so it comes before the lock.
    masked = None if ledger.undelivered(call) else call.masked_arguments()
    with transaction.atomic():
        lock_workspace(session.run.workspace_id)
        budgets.lock_count(session)  # First, as `spend` does, or the two could deadlock.
        budgets.spend_read(session.run.pk)  # Asking is not free, or a run could flood the inbox.
        hold = _earlier_hold(call)
        if hold is None:
            _require_room_to_ask(call)
            hold = ledger.open_hold(call, *(masked or call.masked_arguments()))
        if why := closing.why_stopped(hold):
            call.record(Outcome.DENIED, why, hold.pk)
        elif hold.decision.status == Status.APPROVED:
            call.record(Outcome.APPROVED, decision_id=hold.pk, by=hold.decision.decided_by)
        else:
            call.record(Outcome.HELD, decision_id=hold.pk)
            if not call.verdict.pauses:
                return Held(call, hold.pk, is_refused_for_now=True)
            ledger.mark_awaited([hold.pk])
    return Held(call, hold.pk)


def _earlier_hold(call: Call) -> HeldCall | None:
    hold = ledger.undelivered(call)
    if hold is None or hold.decision.current_status is not Status.PENDING:
        return hold
    if hold.decision.payload.get("version", "") != call.tool.version:
        ledger.supersede(hold, "The script changed, and the call was asked about anew.")
    elif not ledger.has_same_deciders(call, hold.decision):
        ledger.supersede(hold, "Who may decide it changed, and the call was asked about anew.")
    else:
        return hold
    return None


def _require_room_to_ask(call: Call) -> None:
    """Nobody is asked to approve a call that its budgets would refuse anyway."""
    if not call.is_native:
        budgets.require_room(call.session, call.tool.tier)
        budgets.require_call_left(call.session, call.tool)
    if not call.verdict.pauses and ledger.count_pending(call.session.run) >= MAX_PENDING_REQUESTS:
        raise budgets.OverBudget(
            f"the run has {MAX_PENDING_REQUESTS} requests waiting in the inbox",
            "Call again once some are decided.",
        )


def _require_as_approved(call: Call, approval: Decision) -> None:
    if approval.payload.get("version", "") != call.tool.version:
        call.refuse("what it runs changed after it was asked about", "Call again to ask anew.")
    if call.tool.tier is Tier.DEPLOY and approval.payload["tier"] != Tier.DEPLOY:
        call.refuse("it moved to the deploy tier after it was approved", "Call again to ask anew.")
    if call.verdict.effect is Effect.ASK and not ledger.still_answers(approval, call):
        who = "a team's" if call.verdict.approver == "team" else "an admin's"
        call.refuse(f"it now needs {who} approval", "Call again to ask anew.")


def _refund(admitted: Admitted, why: str) -> None:
    budgets.refund(admitted.call.session, admitted.call.tool, admitted.charge_id)
    if admitted.approval:
        closing.drop_arguments(admitted.approval, not_made=why)
