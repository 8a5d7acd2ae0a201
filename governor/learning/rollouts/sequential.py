"""The sequential test that compares a rollout's two sides. Nothing here does I/O.

Each question is a likelihood ratio, which may be looked at after every outcome. If the answer is
no, the chance that the ratio ever reaches its threshold is at most one over that threshold. For
success, that holds on average over the unknown base rate. For cost, it holds if costs are
log-normal.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from governor.learning.statistics import LEAST_COST, LEAST_SPREAD

# A worse change has this share of the present odds of success: 45% in place of 75%.
WORSE_ODDS, WORSE_THRESHOLD = 0.27, 80
# A change is no worse once this share is ruled out: 60% in place of 75%.
MARGIN_ODDS, NO_WORSE_THRESHOLD = 0.5, 20
BETTER_ODDS, BETTER_THRESHOLD = 2.5, 20

# A change may cost this many times as much without doing any better.
COST_TOLERANCE, DEARER_THRESHOLD = 1.25, 500

# Earlier runs were not drawn alongside the trial. This is the chance that things have since
# changed, in which case the present side's own outcomes soon outweigh them.
HISTORY_DOUBT = 0.05

# Without any one person's ratings, the rest must still come this share of the way to a verdict.
CORROBORATION = 1 / 3

FEWEST_TO_PROPOSE, MOST_OUTCOMES = 20, 200

# The base rates that are averaged over. They crowd towards 0 and 1, as Jeffreys' prior does.
RATES = [math.sin((step + 0.5) * math.pi / 200) ** 2 for step in range(100)]

Verdict = Literal["worse", "dearer", "better", "equal", "undecided"]


@dataclass(frozen=True)
class Outcome:
    success: bool
    cost: float | None = None
    rater: int | None = None
    """The person on whose word alone it rests."""


@dataclass(frozen=True)
class Sample:
    trial: Sequence[Outcome]
    present: Sequence[Outcome]
    history: Sequence[Outcome]
    """The present version's outcomes from before the rollout."""
    worth: float
    """What a success is worth, in dollars."""

    def without(self, rater: int) -> "Sample":
        def others(outcomes: Sequence[Outcome]) -> list[Outcome]:
            return [each for each in outcomes if each.rater != rater]

        return Sample(others(self.trial), others(self.present), others(self.history), self.worth)


@dataclass(frozen=True)
class Reading:
    verdict: Verdict | None
    progress: Mapping[str, float]
    """How far the evidence has come towards `worse`, `dearer` and `no_worse`. 1 is all the way."""
    rests_on_one_person: bool = False
    """There would be a verdict, but for that."""


def read(sample: Sample) -> Reading:
    progress = _progress(sample)
    reached = [question for question, share in progress.items() if share >= 1]
    is_over = len(sample.trial) >= MOST_OUTCOMES
    if not reached:
        return Reading("undecided" if is_over else None, progress)

    raters = {each.rater for each in (*sample.trial, *sample.present) if each.rater is not None}
    rests = [_progress(sample.without(rater)) for rater in raters]
    upheld = [each for each in reached if all(rest[each] >= CORROBORATION for rest in rests)]
    if not upheld:
        return Reading("undecided" if is_over else None, progress, rests_on_one_person=True)
    if "worse" in upheld:
        return Reading("worse", progress)
    if "dearer" in upheld:
        return Reading("dearer", progress)
    is_better = _SuccessTest(sample).log_ratio(BETTER_ODDS, 1) >= math.log(BETTER_THRESHOLD)
    return Reading("better" if is_better else "equal", progress)


def outcomes_until(question: str, sample: Sample, *, success: bool) -> int | None:
    """How many more like outcomes in a row on the trial side would settle the question."""
    for more in (*range(1, 20), *range(20, 101, 5)):
        longer = replace(sample, trial=[*sample.trial, *[Outcome(success)] * more])
        if _progress(longer)[question] >= 1:
            return more
    return None


def mean_cost(outcomes: Sequence[Outcome]) -> float | None:
    costs = [each.cost for each in outcomes if each.cost is not None]
    return sum(costs) / len(costs) if costs else None


def _progress(sample: Sample) -> dict[str, float]:
    test = _SuccessTest(sample)
    worse = test.log_ratio(WORSE_ODDS, 1) / math.log(WORSE_THRESHOLD)
    no_worse = test.log_ratio(1, MARGIN_ODDS) / math.log(NO_WORSE_THRESHOLD)
    no_worse = min(no_worse, len(sample.trial) / FEWEST_TO_PROPOSE)

    dearer = 0.0
    now, tried = mean_cost(sample.present), mean_cost(sample.trial)
    if now is not None and tried is not None and tried > now * COST_TOLERANCE:
        # A dearer change may pay for itself in successes. While that is in doubt, it carries on.
        gain, error = _gain_in_success(sample)
        if (gain + error) * sample.worth < tried - now:
            dearer = _log_ratio_of_dearer(sample) / math.log(DEARER_THRESHOLD)
        if (gain - error) * sample.worth < tried - now:
            no_worse = 0
    shares = {"worse": worse, "dearer": dearer, "no_worse": no_worse}
    return {question: min(max(share, 0), 1) for question, share in shares.items()}


class _SuccessTest:
    """Weighs the trial's outcomes over every base rate that the present version may have."""

    def __init__(self, sample: Sample) -> None:
        earlier = _log_likelihoods(sample.history)
        mean = _log_sum(earlier) - math.log(len(RATES))
        priors = [HISTORY_DOUBT + (1 - HISTORY_DOUBT) * math.exp(each - mean) for each in earlier]
        alongside = _log_likelihoods(sample.present)
        self._weights = [math.log(p) + each for p, each in zip(priors, alongside, strict=True)]
        self._trial = sample.trial

    def log_ratio(self, odds: float, other_odds: float) -> float:
        """How much better one multiple of the present odds explains the trial than another."""
        return self._log_evidence(odds) - self._log_evidence(other_odds)

    def _log_evidence(self, odds: float) -> float:
        tried = _log_likelihoods(self._trial, odds)
        return _log_sum([a + b for a, b in zip(self._weights, tried, strict=True)])


def _log_likelihoods(outcomes: Sequence[Outcome], odds: float = 1) -> list[float]:
    wins = sum(each.success for each in outcomes)
    losses = len(outcomes) - wins
    return [wins * win + losses * loss for win, loss in _log_chances(odds)]


@cache
def _log_chances(odds: float) -> list[tuple[float, float]]:
    """Of a success and of a failure, at each base rate with its odds multiplied."""
    shifted = (rate * odds / (rate * odds + 1 - rate) for rate in RATES)
    return [(math.log(rate), math.log(1 - rate)) for rate in shifted]


def _log_sum(logs: Sequence[float]) -> float:
    top = max(logs)
    return top + math.log(sum(math.exp(each - top) for each in logs))


def _gain_in_success(sample: Sample) -> tuple[float, float]:
    """The trial's success rate less the present one, and the standard error of that."""
    rates, variance = [], 0.0
    for outcomes in (sample.trial, [*sample.present, *sample.history]):
        rate = (sum(each.success for each in outcomes) + 1) / (len(outcomes) + 2)
        rates.append(rate)
        variance += rate * (1 - rate) / (len(outcomes) + 2)
    return rates[0] - rates[1], math.sqrt(variance)


def _log_ratio_of_dearer(sample: Sample) -> float:
    """A sequential t-test on log costs. History is left out, because prices change."""
    sides = [_log_costs(sample.trial), _log_costs(sample.present)]
    means = [sum(logs) / len(logs) for logs in sides]
    freedom = sum(map(len, sides)) - 2
    excess = means[0] - means[1] - math.log(COST_TOLERANCE)
    if freedom < 1 or excess <= 0:
        return 0
    squares = sum((x - mean) ** 2 for logs, mean in zip(sides, means, strict=True) for x in logs)
    size = 1 / sum(1 / len(logs) for logs in sides)
    t_squared = size * excess**2 / max(squares / freedom, LEAST_SPREAD**2)
    fit = (freedom + t_squared) / (freedom + t_squared / (1 + size))
    return ((freedom + 1) * math.log(fit) - math.log(1 + size)) / 2


def _log_costs(outcomes: Iterable[Outcome]) -> list[float]:
    return [math.log(max(each.cost, LEAST_COST)) for each in outcomes if each.cost is not None]
