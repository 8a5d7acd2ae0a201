"""Raising decisions, and taking each of them once."""

from typing import Any, Protocol

from django.core.exceptions import ValidationError
from django.utils import timezone

from agentsettings.common.errors import Conflict, NotFound
from agentsettings.common.text import one_line
from agentsettings.common.validation import require_storable
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, writing
from governor.inbox import enclosures
from governor.inbox.kinds import KINDS, Answer, Kind
from governor.inbox.models import Audience, Decision, DecisionQuerySet, Enclosure, Status, overdue
from governor.inbox.notifications.delivery import announce

MAX_NOTE_LENGTH = 8_000


class DecisionAction(audit.Action):
    APPROVED = "decision.approved", "approved"
    REJECTED = "decision.rejected", "rejected"


class OwnersAction(audit.Action):
    APPROVED = "governor.proposal_approved", "approved"
    REJECTED = "governor.proposal_rejected", "rejected"


class RunIds(Protocol):
    """All that the inbox needs of a run. It cannot import `Run`, which is in a higher layer."""

    pk: int
    workspace_id: int
    person_id: int
    profile_id: int | None


def decision_raise(
    kind: type[Kind], title: str, *, run: RunIds | None = None, sealed: str = "", **columns: Any
) -> Decision:
    """A decision about a run takes its workspace, person and profile from the run."""
    if run:
        whose = {"workspace_id": run.workspace_id, "person_id": run.person_id}
        columns = whose | {"run_id": run.pk, "profile_id": run.profile_id} | columns
    columns["payload"], arguments = enclosures.split(columns.get("payload", {}))
    decision = Decision.objects.create(
        kind=kind.name, title=one_line(title)[:300], is_sealed=bool(sealed), **columns
    )
    if arguments or sealed:
        Enclosure.objects.create(decision=decision, arguments=arguments, sealed=sealed)
    announce(decision)
    return decision


def get_decision(actor: Actor, decision_id: int) -> Decision:
    if decision := Decision.objects.visible_to(actor).filter(pk=decision_id).first():
        return decision
    raise NotFound("There is no such decision.")


def decision_take(actor: Actor, decision_id: int, answer: Answer) -> Decision:
    decision = get_decision(actor, decision_id)
    kind = KINDS[decision.kind]
    kind.require_decider(actor, decision)
    require_storable(vars(answer))
    if len(answer.note) > MAX_NOTE_LENGTH:
        raise ValidationError({"note": f"The limit is {MAX_NOTE_LENGTH:,} characters."})
    _require_pending(decision)
    kind.check(actor, decision, answer)

    right = kind.right_to_decide(actor, decision)
    with writing(actor, right, changes_access=kind.changes_access):
        kind.require_decider(actor, decision)  # They may have left its team meanwhile.
        decision.refresh_from_db()
        _require_pending(decision)
        if answer.approves and (obstacle := kind.obstacle(decision)):
            raise Conflict(obstacle)
        taken = (
            Decision.objects.pending()
            .filter(pk=decision.pk)
            .update(
                status=Status.APPROVED if answer.approves else Status.REJECTED,
                decided_by=actor.user.email,
                decided_at=timezone.now(),
                note=answer.note,
            )
        )
        decision.refresh_from_db()
        if not taken:
            _require_pending(decision)
        kind.apply(actor, decision, answer)
        _record(actor, decision, kind)
    return decision


def proposal_take(actor: Actor, decision: Decision, answer: Answer) -> Decision:
    """Takes one of several decisions that were selected together."""
    if not KINDS[decision.kind].is_proposal:
        raise Conflict("Only proposals can be decided in bulk.")
    return decision_take(actor, decision.pk, answer)


def withdraw(decisions: DecisionQuerySet, reason: str) -> None:
    """For decisions that no longer need taking."""
    decisions.pending().update(status=Status.WITHDRAWN, note=reason, decided_at=timezone.now())


def withdraw_those_ending_with(run_id: int) -> None:
    kinds = [name for name, kind in KINDS.items() if kind.ends_with_run]
    withdraw(Decision.objects.filter(run_id=run_id, kind__in=kinds), "The run ended.")


def expire_overdue() -> None:
    lapsed = Decision.objects.filter(overdue())
    if lapsed.exists():  # Even an empty UPDATE takes SQLite's write lock.
        lapsed.update(status=Status.EXPIRED, decided_at=timezone.now())


def _require_pending(decision: Decision) -> None:
    if (status := decision.current_status) is not Status.PENDING:
        by = f" by {decision.decided_by}" if decision.decided_by else ""
        raise Conflict(f"This decision is already {status}{by}.")


def _record(actor: Actor, decision: Decision, kind: Kind) -> None:
    """Admins read the log, so it leaves out the title and note of a decision hidden from them."""
    is_open = decision.audience == Audience.MEMBERS
    actions = OwnersAction if decision.audience == Audience.OWNERS else DecisionAction
    audit.record(
        actor,
        actions[decision.status.upper()],
        f"{kind.label.lower()} {decision.pk}" + (f": {decision}" if is_open else ""),
        {"note": decision.note} if is_open and decision.note else {},
        run_id=decision.run_id,
        profile_id=decision.profile_id,
    )
