"""What a workflow run has cost: each attempt at each step, and every run that those started."""

from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal

from django.db.models import Exists, OuterRef, Q

from agentsettings.common.characters import dollars
from governor.runs.models import Claim, CostBasis, Run, Source


@dataclass
class Cost:
    usd: Decimal | None = None
    is_partial: bool = False
    """Some of the work has no price, or has reported no usage."""

    def __str__(self) -> str:
        if self.usd is None:
            return "—"
        return f"at least {dollars(self.usd)}" if self.is_partial else dollars(self.usd)


def costs_of(ids: Collection[int]) -> dict[int, Cost]:
    """By the workflow run's id. It takes one query for each level of delegation."""
    costs = {pk: Cost() for pk in ids}
    runs = Run.objects.annotate(has_started=Exists(Claim.objects.filter(run=OuterRef("pk"))))
    runs = runs.only("parent", "first_in_thread", "cost_usd", "cost_basis").order_by()
    generation = runs.filter(Q(pk__in=ids) | Q(first_in_thread__in=ids), source=Source.WORKFLOW)
    charged: dict[int | None, Cost] = {}
    while generation:
        for run in generation:
            cost = charged[run.pk] = charged.get(run.parent_id) or costs[run.thread]
            if run.cost_usd is not None:
                cost.usd = (cost.usd or 0) + run.cost_usd
            is_unknown = run.cost_usd is None and run.has_started  # type: ignore[attr-defined]
            cost.is_partial |= is_unknown or run.cost_basis == CostBasis.PARTIAL
        generation = runs.filter(parent__in=[run.pk for run in generation])
    return costs
