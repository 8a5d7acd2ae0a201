"""The sequential test that compares a rollout's two sides. Nothing here does I/O.

Each question is a likelihood ratio, which may be looked at after every outcome. If the answer is
no, the chance that the ratio ever reaches its threshold is at most one over that threshold. For
success, that holds on average over the unknown base rate. For cost, it holds if costs are
log-normal. Both take runs to be independent, so one person's outcomes are discounted.
"""

import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, reduce
from operator import add, mul
from typing import Literal, NamedTuple

from governor.learning.statistics import LEAST_COST, LEAST_SPREAD

# The likelihood ratio that settles each question about success.
WORSE_THRESHOLD, NO_WORSE_THRESHOLD, BETTER_THRESHOLD = 80, 20, 5

# A change may cost this many times as much without doing any better.
COST_TOLERANCE, DEARER_THRESHOLD = 1.25, 500

# Earlier runs were not drawn alongside the trial. This is the chance that things have since
# changed, in which case the present side's own outcomes come to outweigh them.
HISTORY_DOUBT = 0.05

# How alike two outcomes are taken to be, as a correlation, for being the same person's.
LIKENESS = 0.05
# Without any one person's outcomes, the rest must still come this share of the way to a verdict.
CORROBORATION = 1 / 3

FEWEST_TO_PROPOSE, MOST_OUTCOMES = 20, 200

# The base rates that are averaged over. They crowd towards 0 and 1, as Jeffreys' prior does.
RATES = [math.sin((step + 0.5) * math.pi / 128) ** 2 for step in range(64)]

Verdict = Literal["worse", "dearer", "better", "equal", "undecided"]


class Effect(NamedTuple):
    """What a change may do to the present version's success rate."""

    odds_times: float
    weight: float = 1
    """Its share of a hypothesis."""
    at_most_times: float = math.inf

    def on(self, rate: float) -> float:
        odds = self.odds_times * rate / (1 - rate)
        return min(odds / (1 + odds), self.at_most_times * rate)


Hypothesis = tuple[Effect, ...]

UNCHANGED = (Effect(1),)
# Each is tuned to its first effect. The others are there so that a huge one is not missed.
WORSE = (Effect(0.27, 0.95), Effect(0.02, 0.05))  # 45% in place of 75%.
BETTER = (Effect(2.5, 0.8), Effect(30, 0.2))  # 88% in place of 75%.
NO_WORSE = (Effect(1, 0.8), Effect(2.5, 0.15), Effect(30, 0.05))
# What a proposal rules out: 60% in place of 75%, or 90% in place of 100%.
MARGINAL = (Effect(0.5, at_most_times=0.9),)


class Outcome(NamedTuple):
    success: bool
    cost: float | None = None
    person: int | None = None
    """Whose word it rests on, or whose session it was."""


class Tally(NamedTuple):
    """Totals, which are all that the test needs of a side."""

    wins: float = 0
    losses: float = 0
    priced: float = 0
    cost: float = 0
    log_cost: float = 0
    squared_log_cost: float = 0

    def plus(self, other: "Tally", times: float = 1) -> "Tally":
        return Tally(*[ours + times * theirs for ours, theirs in zip(self, other, strict=True)])

    def as_one_persons(self) -> "Tally":
        """Discounted as a cluster in a survey is. Costs are not: only unattended runs have one."""
        design_effect = 1 + (self.runs - 1) * LIKENESS
        return self._replace(wins=self.wins / design_effect, losses=self.losses / design_effect)

    @property
    def runs(self) -> float:
        return self.wins + self.losses

    @property
    def mean_cost(self) -> float | None:
        return self.cost / self.priced if self.priced > 0.5 else None  # Rounding leaves specks.


class Series:
    """One side's outcomes, tallied as they come."""

    def __init__(self, outcomes: Iterable[Outcome] = ()) -> None:
        self.plain = self.discounted = Tally()
        self.by_person: dict[int, Tally] = {}
        for outcome in outcomes:
            self.add(outcome)

    def add(self, outcome: Outcome) -> None:
        one = Tally(outcome.success, not outcome.success)
        if outcome.cost is not None:
            log_cost = math.log(max(outcome.cost, LEAST_COST))
            one = Tally(one.wins, one.losses, 1, outcome.cost, log_cost, log_cost**2)
        self.plain = self.plain.plus(one)
        if (person := outcome.person) is None:
            self.discounted = self.discounted.plus(one)
        else:
            others = self.without(person)
            self.by_person[person] = self.by_person.get(person, Tally()).plus(one)
            self.discounted = others.plus(self.by_person[person].as_one_persons())

    def without(self, person: int) -> Tally:
        own = self.by_person.get(person)
        return self.discounted.plus(own.as_one_persons(), -1) if own else self.discounted


@dataclass(frozen=True)
class Sample:
    trial: Series
    present: Series
    history: Series
    """The present version's outcomes from before the rollout."""
    worth: float
    """What a success is worth, in dollars."""


@dataclass(frozen=True)
class Reading:
    verdict: Verdict | None
    progress: Mapping[str, float]
    """How far the evidence has come towards `worse`, `dearer` and `no_worse`. 1 is all the way."""
    rests_on_one_person: bool = False
    """There would be a verdict, but for that."""


def read(sample: Sample) -> Reading:
    sides = sample.trial, sample.present, sample.history
    whole = Comparison([side.discounted for side in sides], sample.worth)
    progress = whole.progress()
    reached = [question for question, share in progress.items() if share >= 1]

    upheld = reached
    for person in {person for side in sides for person in side.by_person} if reached else ():
        rest = Comparison([side.without(person) for side in sides], sample.worth).progress()
        upheld = [question for question in upheld if rest[question] >= CORROBORATION]

    verdict: Verdict | None = "undecided" if sample.trial.plain.runs >= MOST_OUTCOMES else None
    if "worse" in upheld:
        verdict = "worse"
    elif "dearer" in upheld:
        verdict = "dearer"
    elif upheld:
        is_better = whole.log_ratio(BETTER) >= math.log(BETTER_THRESHOLD)
        verdict = "better" if is_better else "equal"
    return Reading(verdict, progress, rests_on_one_person=bool(reached and not upheld))


def outcomes_until(question: str, sample: Sample, *, success: bool, share: float) -> int | None:
    """How many more such outcomes in a row, on the trial side, would settle the question.

    The present side is taken to go on meanwhile as it has so far.
    """
    trial, present = sample.trial.discounted, sample.present.discounted
    known = present.plus(history := sample.history.discounted)
    if not known.runs:
        return None
    step, usual = Tally(success, not success), Tally(known.wins, known.losses)
    pace = (1 - share) / share / known.runs
    for more in range(1, MOST_OUTCOMES - round(sample.trial.plain.runs) + 1):
        later = [trial.plus(step, more), present.plus(usual, more * pace), history]
        if Comparison(later, sample.worth).progress()[question] >= 1:
            return more
    return None


def worst_fall(sample: Sample) -> float:
    """The largest fall in the success rate that is not ruled out, as firmly as for a proposal.

    An ordinary interval would flatter the change, since the test stops when it looks its best.
    """
    sides = sample.trial, sample.present, sample.history
    whole = Comparison([side.discounted for side in sides], sample.worth)
    for step in range(1, 100):
        fallen = (Effect(1, at_most_times=(kept := step / 100)),)
        if whole.log_ratio(NO_WORSE, fallen) < math.log(NO_WORSE_THRESHOLD):
            return whole.base_rate() * (1 - kept)
    return 0


class Comparison:
    """Weighs the trial's outcomes over every base rate that the present version may have."""

    def __init__(self, sides: Sequence[Tally], worth: float) -> None:
        (self.trial, self.present, self.history), self.worth = sides, worth
        alongside, _ = _likelihoods(self.present.wins, self.present.losses, UNCHANGED)
        self._weights = list(map(mul, _priors(self.history.wins, self.history.losses), alongside))

    def progress(self) -> dict[str, float]:
        worse = self.log_ratio(WORSE) / math.log(WORSE_THRESHOLD)
        no_worse = self.log_ratio(NO_WORSE, MARGINAL) / math.log(NO_WORSE_THRESHOLD)
        no_worse, dearer = min(no_worse, self.trial.runs / FEWEST_TO_PROPOSE), 0.0

        now, tried = self.present.mean_cost, self.trial.mean_cost
        if now is not None and tried is not None and tried > now * COST_TOLERANCE:
            # A dearer change may pay for itself in successes. While that is in doubt, it goes on.
            gain, error = self._gain_in_success()
            if (gain + error) * self.worth < tried - now:
                dearer = self._log_ratio_of_dearer() / math.log(DEARER_THRESHOLD)
            if (gain - error) * self.worth < tried - now:
                no_worse = 0
        shares = {"worse": worse, "dearer": dearer, "no_worse": no_worse}
        return {question: min(max(share, 0), 1) for question, share in shares.items()}

    def log_ratio(self, hypothesis: Hypothesis, other: Hypothesis = UNCHANGED) -> float:
        """How much better one explains the trial than the other."""
        return self._log_evidence(hypothesis) - self._log_evidence(other)

    def base_rate(self) -> float:
        return sum(map(mul, self._weights, RATES)) / sum(self._weights)

    def _log_evidence(self, hypothesis: Hypothesis) -> float:
        tried, log_scale = _likelihoods(self.trial.wins, self.trial.losses, hypothesis)
        return log_scale + math.log(sum(map(mul, self._weights, tried)) or sys.float_info.min)

    def _gain_in_success(self) -> tuple[float, float]:
        """The trial's success rate less the present one, and the standard error of that."""
        rates, variance = [], 0.0
        for side in (self.trial, self.present.plus(self.history)):
            rates.append(rate := (side.wins + 1) / (side.runs + 2))
            variance += rate * (1 - rate) / (side.runs + 2)
        return rates[0] - rates[1], math.sqrt(variance)

    def _log_ratio_of_dearer(self) -> float:
        """A sequential t-test on log costs. History is left out, because prices change."""
        trial, present = sides = self.trial, self.present
        freedom = trial.priced + present.priced - 2
        rise = trial.log_cost / trial.priced - present.log_cost / present.priced
        excess = rise - math.log(COST_TOLERANCE)
        if freedom < 1 or excess <= 0:
            return 0
        squares = sum(side.squared_log_cost - side.log_cost**2 / side.priced for side in sides)
        size = 1 / (1 / trial.priced + 1 / present.priced)
        t_squared = size * excess**2 / max(squares / freedom, LEAST_SPREAD**2)
        fit = (freedom + t_squared) / (freedom + t_squared / (1 + size))
        return ((freedom + 1) * math.log(fit) - math.log(1 + size)) / 2


@lru_cache(maxsize=16)
def _priors(wins: float, losses: float) -> list[float]:
    """How likely the history makes each base rate."""
    earlier, _ = _likelihoods(wins, losses, UNCHANGED)
    mean = sum(earlier) / len(RATES)
    return [HISTORY_DOUBT + (1 - HISTORY_DOUBT) * each / mean for each in earlier]


@lru_cache(maxsize=256)
def _likelihoods(wins: float, losses: float, hypothesis: Hypothesis) -> tuple[list[float], float]:
    """One for each base rate, scaled up so as not to underflow, and the log of their true scale."""
    logs = [[wins * w + losses * f for w, f in _log_chances(effect)] for effect in hypothesis]
    scale = max(map(max, logs))
    parts = [
        [effect.weight * math.exp(each - scale) for each in its]
        for effect, its in zip(hypothesis, logs, strict=True)
    ]
    return reduce(lambda sums, part: list(map(add, sums, part)), parts), scale


@cache
def _log_chances(effect: Effect) -> list[tuple[float, float]]:
    """Of a success and of a failure, at each base rate."""
    return [(math.log(rate), math.log(1 - rate)) for rate in map(effect.on, RATES)]
