"""Taking the report of whoever executed a run."""

from collections.abc import Iterator
from dataclasses import astuple, replace
from decimal import Decimal
from functools import cache

from django.db import transaction

from agentsettings.errors import Conflict
from agentsettings.masks import mask
from agentsettings.workspaces.access import lock_workspace
from governor.runner.outcomes import Outcome
from governor.runs.caps import add_usage
from governor.runs.checks import post_flight
from governor.runs.ending import end
from governor.runs.files.artifacts import committed_by
from governor.runs.models import CostBasis, Run, Status
from profiles.catalog import Catalog

MAX_COST = Decimal(10**6)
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
        outcome = _masked(outcome, run.workspace.secrets.to_mask())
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


def _masked(outcome: Outcome, secrets: tuple[str, ...]) -> Outcome:
    """The reason is often a CLI's own error output. The diff stays exact, to be reviewed."""
    return replace(
        outcome,
        reason=mask(outcome.reason, secrets)[:500],
        answer=mask(outcome.answer, secrets, by_name=False),
        pull_request_body=mask(outcome.pull_request_body, secrets, by_name=False),
    )


def _cost(run: Run, outcome: Outcome) -> tuple[Decimal | None, CostBasis]:
    if outcome.cost_usd is not None:
        return Decimal(str(outcome.cost_usd)), CostBasis.REPORTED
    parts = list(_estimates(run, outcome))
    priced = [part for part in parts if part is not None]
    if priced and len(priced) == len(parts):
        return min(sum(priced, Decimal(0)), MAX_COST), CostBasis.ESTIMATED
    return None, CostBasis.UNPRICED


def _estimates(run: Run, outcome: Outcome) -> Iterator[Decimal | None]:
    """The cost of each request, then of the tokens that none accounts for. None is unpriced."""
    catalog, agent, planned = Catalog(run.workspace), run.plan["agent"], run.plan["model"] or ""
    price_of = cache(lambda model: catalog.price_as_used(agent, model, planned))
    for model, *tokens in map(astuple, outcome.requests):
        if any(tokens):
            price = price_of(model)
            yield price.of_request(*tokens) if price else None
    rest = [
        max((getattr(outcome, kind) or 0) - sum(getattr(r, kind) for r in outcome.requests), 0)
        for kind in ("input_tokens", "output_tokens", "cached_tokens")
    ]
    if any(rest):
        price = price_of(planned)
        yield price.of_total(*rest) if price else None
