"""From what a CLI says that it used, to figures for each model."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import astuple, dataclass, field, replace
from decimal import Decimal
from typing import TYPE_CHECKING

from capabilities.agents import Agent
from governor.protocol.outcomes import Outcome, Request
from governor.runs.models import Run
from governor.runs.usage.figures import Figures, micros
from profiles.catalog import Catalog

if TYPE_CHECKING:
    from profiles.prices import Price

# Looking a price up is slow, so any further models in one report go unpriced.
MAX_MODELS = 20


@dataclass(frozen=True)
class Used:
    by_model: dict[str, Figures] = field(default_factory=dict)
    """Empty if the run did not say."""
    is_reported: bool = False
    """The CLI gave the cost, which may be $0."""


def priced_outcome(run: Run, outcome: Outcome) -> Used:
    """Each request at its own rates, and the tokens that none accounts for at the base rates."""
    catalog, agent, planned = Catalog(run.workspace), run.plan["agent"], run.plan["model"] or ""
    prices = {
        model: catalog.price_as_used(agent, model, planned)
        for model in _first_models([Request(), *outcome.requests])
    }
    costs = _costs(outcome.requests, prices)
    rest = [
        max((getattr(outcome, kind) or 0) - sum(getattr(r, kind) for r in outcome.requests), 0)
        for kind in ("input_tokens", "output_tokens", "cached_tokens")
    ]
    base = prices[""]
    costs.append((Request("", rest[0], rest[1]), base.of_total(*rest) if base else None))
    estimates = _by_model(costs, planned)
    if outcome.cost_usd is None:
        return Used(estimates)
    cost = micros(Decimal(str(outcome.cost_usd)))
    return Used(_sharing(cost, estimates or {planned: Figures()}), is_reported=True)


def priced_requests(session: Run, requests: list[Request], catalog: Catalog) -> Used:
    """An editor can use any provider's models."""
    planned = session.plan["model"] or ""
    agents = [session.client] if session.client in list(Agent) else list(Agent)

    def price_of(model: str) -> "Price | None":
        found = (catalog.price_as_used(agent, model, model or planned) for agent in agents)
        return next(filter(None, found), None)

    prices = {model: price_of(model) for model in _first_models(requests)}
    return Used(_by_model(_costs(requests, prices), planned))


def _first_models(requests: list[Request]) -> list[str]:
    return list(dict.fromkeys(request.model for request in requests))[:MAX_MODELS]


def _costs(
    requests: list[Request], prices: dict[str, "Price | None"]
) -> list[tuple[Request, Decimal | None]]:
    priced = ((request, prices.get(request.model)) for request in requests)
    return [
        (request, price.of_request(*astuple(request)[1:]) if price else None)
        for request, price in priced
    ]


def _by_model(costs: Iterable[tuple[Request, Decimal | None]], planned: str) -> dict[str, Figures]:
    """A model's cost is rounded once, however many requests it had."""
    tokens: dict[str, Figures] = defaultdict(Figures)
    dollars: dict[str, Decimal] = defaultdict(Decimal)
    for request, cost in costs:
        if size := request.input_tokens + request.output_tokens:
            model = request.model or planned
            dollars[model] += cost or 0
            tokens[model] += Figures(
                input_tokens=request.input_tokens,
                output_tokens=request.output_tokens,
                unpriced_tokens=size if cost is None else 0,
            )
    return {
        model: replace(figures, estimated_micros=micros(dollars[model]))
        for model, figures in tokens.items()
    }


def _sharing(cost: int, estimates: dict[str, Figures]) -> dict[str, Figures]:
    """A CLI reports one cost. Its models share it by their estimates, or else by their tokens."""
    is_priced = all(each.micros and not each.unpriced_tokens for each in estimates.values())
    weights = [each.micros if is_priced else each.tokens or 1 for each in estimates.values()]
    shares = [cost * weight // sum(weights) for weight in weights]
    shares[0] += cost - sum(shares)
    return {
        model: replace(figures, reported_micros=share, estimated_micros=0, unpriced_tokens=0)
        for (model, figures), share in zip(estimates.items(), shares, strict=True)
    }
