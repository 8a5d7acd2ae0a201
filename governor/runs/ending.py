"""Ending runs. A run ends once, and its token dies with it."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

from django.db import transaction
from django.utils import timezone

from agentsettings.errors import Conflict, Forbidden
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.models import User
from governor.inbox.services import withdraw_those_ending_with
from governor.runs.audit import SYSTEM, RunAction, record_on
from governor.runs.models import CostBasis, Run, Status
from governor.runs.selectors import descendant_ids, get_run
from profiles.catalog import Catalog

# Each is given the run as it ended, in the transaction that ended it.
on_ended: list[Callable[[Run], None]] = []


def run_finish(
    actor: Actor,
    run_id: int,
    *,
    status: Status,
    input_tokens: int | None = None,
    output_tokens: int | None = None,
    cost_usd: Decimal | None = None,
) -> Run:
    run = get_run(actor, run_id)
    if run.person != actor.user:
        raise Forbidden("Only the person who launched a run may finish it.")
    cost, basis = _cost(run, input_tokens, output_tokens, cost_usd)
    usage: dict[str, Any] = {"input_tokens": input_tokens, "output_tokens": output_tokens}
    with writing(actor, Right.RUN):
        if run.status == Status.QUEUED:
            raise Conflict(f"Run {run.pk} has not started.")
        if not _end(run, actor.user.email, status, **usage, cost_usd=cost, cost_basis=basis):
            raise Conflict(f"Run {run.pk} has already ended.")
    return get_run(actor, run_id)


def run_cancel(actor: Actor, run_id: int) -> Run:
    """Also cancels the unfinished work that the run started."""
    with writing(actor, Right.RUN):
        run = get_run(actor, run_id)
        if not _end(run, actor.user.email, Status.CANCELLED):
            raise Conflict(f"Run {run.pk} has already ended.")
        for child in Run.objects.unfinished().filter(pk__in=descendant_ids(run)):
            _end(child, actor.user.email, Status.CANCELLED, f"Run {run.pk} was cancelled.")
    return get_run(actor, run_id)


def cancel_runs_of_member(actor: Actor, user: User) -> None:
    for run in Run.objects.unfinished().filter(workspace=actor.workspace, person=user):
        _end(run, actor.user.email, Status.CANCELLED, "Its person left the workspace.")


def close_lapsed_runs() -> None:
    for run in Run.objects.lapsed():
        reason = "Its token expired." if run.expires_at else "Abandoned: silent for 24 hours."
        with transaction.atomic():
            _end(run, SYSTEM, Status.CANCELLED, reason)


def _end(run: Run, by: str, status: Status, reason: str = "", **figures: Any) -> bool:
    """False if someone else ended the run first."""
    still_open = Run.objects.filter(pk=run.pk, status__in=[Status.QUEUED, Status.RUNNING])
    ended = still_open.update(
        status=status, status_reason=reason, ended_at=timezone.now(), token_digest=None, **figures
    )
    if ended:
        withdraw_those_ending_with(run.pk)
        record_on(run, by, RunAction.ENDED, {"status": status, "reason": reason})
        run.refresh_from_db()
        for react in on_ended:
            react(run)
    return bool(ended)


def _cost(
    run: Run, input_tokens: int | None, output_tokens: int | None, reported: Decimal | None
) -> tuple[Decimal | None, CostBasis]:
    if reported is not None:
        return reported, CostBasis.REPORTED
    if run.plan["model"] and (input_tokens or output_tokens):
        price = Catalog(run.workspace).price(run.plan["agent"], run.plan["model"])
        if price:
            return price.of(input_tokens or 0, output_tokens or 0), CostBasis.ESTIMATED
    return None, CostBasis.UNPRICED
