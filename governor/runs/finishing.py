"""Taking the report of whoever executed a run."""

from decimal import Decimal

from django.db import transaction

from agentsettings.errors import Conflict
from agentsettings.workspaces.access import lock_workspace
from governor.runner.outcomes import Outcome
from governor.runs.caps import add_usage
from governor.runs.checks import post_flight
from governor.runs.ending import end
from governor.runs.files.artifacts import committed_by
from governor.runs.models import CostBasis, Run, Status
from profiles.catalog import Catalog

REPORTED = [
    "answer", "diff", "branch", "pull_request_body", "pull_request_url", "turns", "input_tokens",
    "output_tokens", "matched_globs",
]  # fmt: skip


def run_finish(run: Run, by: str, outcome: Outcome, witness: str = "") -> None:
    """For the run's executor: see `executed_run`. A success still has its checks to pass."""
    cost, basis = _cost(run, outcome)
    if run.status == Status.QUEUED:
        raise Conflict(f"Run {run.pk} has not started.")
    with transaction.atomic():
        lock_workspace(run.workspace_id)
        outcome = outcome.with_artifact(committed_by(run), run.plan)
        figures = {name: getattr(outcome, name) for name in REPORTED}
        figures |= {"cost_usd": cost, "cost_basis": basis}
        row = Run.objects.filter(pk=run.pk)
        is_first = row.filter(status=Status.RUNNING).update(
            token_digest=None, status_reason=outcome.reason, witness=witness, **figures
        )
        # What a run used before someone cancelled it still counts against its profile's caps.
        unbilled = row.filter(
            status=Status.CANCELLED, input_tokens=None, output_tokens=None, cost_usd=None
        )
        if is_first or unbilled.update(**figures):
            run.refresh_from_db()
            add_usage(run)
        if is_first and outcome.status == "succeeded":
            post_flight.advance(run, by)
        elif is_first:
            end(run, by, Status(outcome.status), outcome.reason, failure=outcome.failure or "")
    if not is_first:
        raise Conflict(f"Run {run.pk} has already ended.")


def _cost(run: Run, outcome: Outcome) -> tuple[Decimal | None, CostBasis]:
    if outcome.cost_usd is not None:
        return Decimal(str(outcome.cost_usd)), CostBasis.REPORTED
    tokens = (outcome.input_tokens or 0, outcome.output_tokens or 0, outcome.cached_tokens or 0)
    if run.plan["model"] and any(tokens):
        price = Catalog(run.workspace).price(run.plan["agent"], run.plan["model"])
        if price:
            return price.of(*tokens), CostBasis.ESTIMATED
    return None, CostBasis.UNPRICED
