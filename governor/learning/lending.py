"""What one profile may conclude from other profiles' results. Nothing here does I/O.

Profiles differ in how hard and how large their tasks are, so rates and costs do not carry over.
What does is how the models compare. Each result is taken to be the profile's *level* plus the
model's *edge*, in log odds for success and in log dollars for cost. The lenders give the edges, and
the borrower's own runs give its level. Together they make a `Loan` of runs for each model.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from random import Random
from typing import NamedTuple

from governor.learning.statistics import LEAST_COST, Loan, Record

MOST_LENDERS = 12
# However much the lenders know, a model's loan counts as no more than this many runs.
MOST_RUNS, MOST_PRICED_RUNS = 40, 5
# A loan halves with each this many of the borrower's own runs. Otherwise a profile that is unlike
# all the rest would never try the models that they have given up on.
HALF_LIFE = 150
# For the same reason, once a profile has this many runs, this share of its choices use no loans.
OWN_RUNS, OWN_SHARE = 20, 0.1
# Loans that come to fewer runs than this are not made.
LEAST_RUNS = 0.5

# Trust is half when this many lenders agree. A lent run counts as trust times this number: less
# than one run from a single lender, and several when many bear each other out.
QUORUM = 10
# The odds that two profiles rank models differently, before any results, and the variance of the
# difference in a model's edge if they do.
DISSENT_ODDS, DISSENT_VARIANCE = 0.1, 1
# Signs of dissent count three times, since a wrong loan costs more than a right one gains.
WARINESS = 3
# Even lenders that agree differ by this variance, so no single one can outweigh all the others.
LENDER_VARIANCE = 0.02

# How firmly a level or an edge is held to the average until there are results, as 1 / variance.
SUCCESS_LEVEL_PRIOR, COST_LEVEL_PRIOR, EDGE_PRIOR = 5, 0.3, 0.3
ROUNDS = 6

Records = Mapping[str, Record]


class Estimate(NamedTuple):
    value: float
    weight: float
    """The inverse of its variance."""


Estimates = dict[str, Estimate]


def borrow(own: Records, others: Iterable[Records]) -> dict[str, Record]:
    """The profile's records, with a loan on each model that other profiles can speak for."""
    own_odds = _log_odds(own)
    odds, costs, runs, agreeing = [], [], dict.fromkeys(own, 0.0), 0.0
    for lender in _lenders(others, own):
        its_odds = _log_odds(lender)
        agreement = _agreement(own_odds, its_odds)
        agreeing += agreement
        odds.append(_discounted(its_odds, agreement))
        costs.append(_discounted(_log_costs(lender), agreement))
        whole = sum(estimate.weight for estimate in odds[-1].values()) + SUCCESS_LEVEL_PRIOR
        for model, (_, weight) in odds[-1].items():
            # A model's runs say only as much as there are other runs to compare them with.
            comparable = weight * (1 - weight / whole)
            runs[model] += lender[model].runs * comparable / its_odds[model].weight

    trust = agreeing / (agreeing + QUORUM)
    fading = 0.5 ** (sum(max(record.runs, 0) for record in own.values()) / HALF_LIFE)
    lent = {m: min(n * QUORUM * trust, MOST_RUNS) * fading for m, n in runs.items() if n > 0}
    if sum(lent.values()) < LEAST_RUNS:
        return dict(own)
    expected_odds = _carried_over(odds, own_odds, SUCCESS_LEVEL_PRIOR)
    expected_costs = _carried_over(costs, _log_costs(own), COST_LEVEL_PRIOR)

    def loan(model: str) -> Loan:
        chance = (1 + math.tanh(expected_odds[model] / 2)) / 2
        priced = min(runs[model], MOST_PRICED_RUNS) * fading if model in expected_costs else 0
        cost = math.exp(expected_costs.get(model, 0))
        return Loan(lent[model], lent[model] * chance, priced, priced * cost, trust)

    return {m: replace(record, loan=loan(m)) if m in lent else record for m, record in own.items()}


def for_experiment(records: Records, random: Random) -> Records:
    """Now and then a profile chooses without its loans, to find out if it is unlike its lenders."""
    may_differ = has_loans(records) and sum(r.runs for r in records.values()) >= OWN_RUNS
    if may_differ and random.random() < OWN_SHARE:
        return {model: replace(record, loan=Loan()) for model, record in records.items()}
    return records


def has_loans(records: Records) -> bool:
    return any(record.loan.runs for record in records.values())


def _lenders(others: Iterable[Records], candidates: Records) -> list[Records]:
    """Those that have compared the candidates most. One that ran a single model compared none."""

    def compared(records: Records) -> float:
        runs = [record.runs for record in records.values()]
        return sum(runs) - max(runs)

    tried = ({m: r for m, r in each.items() if m in candidates and r.runs > 0} for each in others)
    able: list[Records] = [records for records in tried if len(records) > 1]
    return sorted(able, key=compared, reverse=True)[:MOST_LENDERS]


def _log_odds(records: Records) -> Estimates:
    """Taken along the tangent at the profile's own rate, so that none or all is still finite."""
    tried = [
        (m, r.runs, r.runs - min(r.failures, r.runs)) for m, r in records.items() if r.runs > 0
    ]
    usual = (sum(wins for *_, wins in tried) + 1) / (sum(runs for _, runs, _ in tried) + 2)
    level, slope = math.log(usual / (1 - usual)), usual * (1 - usual)
    return {
        model: Estimate(level + (wins / runs - usual) / slope, runs * slope)
        for model, runs, wins in tried
    }


def _log_costs(records: Records) -> Estimates:
    return {
        model: Estimate(math.log(max(r.total_cost / r.priced_runs, LEAST_COST)), r.priced_runs)
        for model, r in records.items()
        if r.priced_runs > 0
    }


def _agreement(ours: Estimates, theirs: Estimates) -> float:
    """The chance that the models have the same edges in both, whatever their levels."""
    gaps = [
        (value - theirs[model].value, 1 / weight + 1 / theirs[model].weight)
        for model, (value, weight) in ours.items()
        if model in theirs
    ]

    def log_likelihood(extra_variance: float) -> float:
        whole = total = squares = logs = 0.0
        for gap, variance in gaps:
            weight = 1 / (variance + extra_variance)
            whole += weight
            total += weight * gap
            squares += weight * gap**2
            logs += math.log(weight)
        return (logs - math.log(whole) - squares + total**2 / whole) / 2

    dissent = log_likelihood(DISSENT_VARIANCE) - log_likelihood(0) if len(gaps) > 1 else 0
    return 1 / (1 + DISSENT_ODDS * math.exp(min(WARINESS * dissent, 50)))


def _discounted(estimates: Estimates, agreement: float) -> Estimates:
    return {
        model: Estimate(value, agreement * weight / (1 + LENDER_VARIANCE * weight))
        for model, (value, weight) in estimates.items()
    }


def _carried_over(lenders: list[Estimates], own: Estimates, prior: float) -> dict[str, float]:
    """Each model's edge among the lenders, added to the borrower's level."""
    edges = _edges(lenders, prior)
    # A model shows the gap in level only as well as both sides know that model.
    shared = {
        model: Estimate(value, 1 / (1 / weight + 1 / edges[model].weight))
        for model, (value, weight) in own.items()
        if model in edges
    }
    values = {model: edge.value for model, edge in edges.items()}
    level = _level(shared, values, prior)
    return {model: level + edge for model, edge in values.items()}


def _edges(lenders: list[Estimates], prior: float) -> Estimates:
    """Weighted least squares, fitting the levels and the edges in turns."""
    weights: dict[str, float] = {}
    total = 0.0
    for lender in lenders:
        for model, (value, weight) in lender.items():
            weights[model] = weights.get(model, 0) + weight
            total += weight * value
    average = total / sum(weights.values()) if weights else 0
    edges = dict.fromkeys(weights, average)
    for _ in range(ROUNDS):
        sums = dict.fromkeys(weights, EDGE_PRIOR * average)
        for lender in lenders:
            level = _level(lender, edges, prior)
            for model, (value, weight) in lender.items():
                sums[model] += weight * (value - level)
        edges = {model: sums[model] / (weights[model] + EDGE_PRIOR) for model in weights}
    return {model: Estimate(edges[model], weights[model]) for model in weights}


def _level(estimates: Estimates, edges: Mapping[str, float], prior: float) -> float:
    total, whole = 0.0, prior
    for model, (value, weight) in estimates.items():
        total += weight * (value - edges[model])
        whole += weight
    return total / whole
