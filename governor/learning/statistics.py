"""The governor's arithmetic: choosing among models, and noticing drift. Nothing here does I/O.

`choose` is Thompson sampling on net value: the chance of success times its worth, less the cost.

`Detector` runs two self-starting CUSUM tests, for a fall in success and a rise in cost. Each run is
measured against its own model's past, so trying a weak or dear model is not drift.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Literal, NamedTuple

# Each outcome counts twice, so that the choice settles sooner. A model stays current for only a
# few hundred runs, and plain sampling would spend too many of them exploring.
SHARPNESS = 2
# Profiles that agree share the exploring, so each can settle sooner still: at full trust, its own
# outcomes would count this many times more.
SHARED_SHARPNESS = 3

Z_95 = 1.96

# A model's first runs only set its baseline. The tests start after this many.
SUCCESS_WARM_UP, COST_WARM_UP = 10, 20

# The success test sums the log-likelihood ratio that the odds have fallen to this share of usual.
FALLEN_ODDS = 0.28
SUCCESS_THRESHOLD = 7.15
# More runs mean more chances of a false alarm, so the threshold rises between these counts.
SHORT_WATCH, LONG_WATCH = 250, 2_000
THRESHOLD_GROWTH = 2

# The cost test sums how many standard deviations each log cost is above usual, less the slack.
# Each is clipped, so that one freak bill counts for little.
COST_SLACK, COST_CLIP, COST_THRESHOLD = 0.5, 3, 14
LEAST_SPREAD = 0.25
LEAST_COST = 0.001
# The test of people's word reads this many of the latest outcomes.
WORDS_READ = 500

Signal = Literal["success", "cost"]


@dataclass(frozen=True)
class Loan:
    """What other profiles know of a model, as the runs that it would have had in this one."""

    runs: float = 0
    successes: float = 0
    priced_runs: float = 0
    total_cost: float = 0
    trust: float = 0
    """From 0 towards 1, as more lenders agree with this profile."""


@dataclass(frozen=True)
class Record:
    """One model's totals under a profile."""

    runs: float = 0
    successes: float = 0
    priced_runs: float = 0
    total_cost: float = 0
    list_cost: float | None = None
    """What a typical run would cost at the model's price, if it has one."""
    loan: Loan = Loan()

    @property
    def failures(self) -> float:
        return max(self.runs - self.successes, 0)

    @property
    def expected_success(self) -> float:
        wins = max(self.successes, 0)
        return (wins + self.loan.successes + 1) / (wins + self.failures + self.loan.runs + 2)

    @property
    def is_tried(self) -> bool:
        """Here, or by other profiles."""
        return self.runs > 0 or self.loan.runs >= 1


def net_values(records: Mapping[str, Record], worth: float) -> dict[str, float]:
    costs = _expected_costs(records)
    return {model: worth * r.expected_success - costs[model] for model, r in records.items()}


def incumbent(records: Mapping[str, Record], worth: float) -> str:
    """The best so far among those tried, or the first if none has been."""
    values = net_values(records, worth)
    tried = [model for model, record in records.items() if record.is_tried]
    return max(tried, key=values.__getitem__, default=next(iter(records)))


def choose(records: Mapping[str, Record], worth: float, random: Random) -> str:
    costs = _expected_costs(records)

    def draw(model: str) -> float:
        record, loan = records[model], records[model].loan
        own = 1 + SHARED_SHARPNESS * loan.trust
        wins = own * max(record.successes, 0) + loan.successes
        losses = own * record.failures + loan.runs - loan.successes
        # The prior leans optimistic, so that a new candidate gets its turn.
        chance = random.betavariate(SHARPNESS * wins + 3, SHARPNESS * losses + 1)
        return worth * chance - costs[model]

    return max(records, key=draw)


@dataclass(frozen=True)
class Rate:
    """A share, with its sample size and 95% Wilson interval."""

    value: float
    low: float
    high: float
    sample: int


def rate(hits: int, sample: int) -> Rate | None:
    """None is "not measured", which is not zero."""
    if not sample:
        return None
    share, spread = hits / sample, Z_95**2 / sample
    centre = (share + spread / 2) / (1 + spread)
    margin = math.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return Rate(share, max(0, centre - margin), min(1, centre + margin), sample)


@dataclass
class Baseline:
    """What is usual for one model."""

    runs: int = 0
    successes: int = 0
    priced_runs: int = 0
    mean_log_cost: float = 0
    squared_deviations: float = 0

    def surprise_at(self, success: bool) -> float:
        if self.runs < SUCCESS_WARM_UP:
            return 0
        usual = (self.successes + 1) / (self.runs + 2)
        fallen = usual * FALLEN_ODDS / (usual * FALLEN_ODDS + 1 - usual)
        return math.log(fallen / usual if success else (1 - fallen) / (1 - usual))

    def excess_of(self, log_cost: float) -> float:
        if self.priced_runs < COST_WARM_UP:
            return 0
        spread = max(math.sqrt(self.squared_deviations / (self.priced_runs - 1)), LEAST_SPREAD)
        return min((log_cost - self.mean_log_cost) / spread, COST_CLIP) - COST_SLACK

    def add(self, success: bool, log_cost: float | None) -> None:
        self.runs += 1
        self.successes += success
        if log_cost is not None:  # Welford's update.
            self.priced_runs += 1
            deviation = log_cost - self.mean_log_cost
            self.mean_log_cost += deviation / self.priced_runs
            self.squared_deviations += deviation * (log_cost - self.mean_log_cost)


@dataclass
class Sum:
    level: float = 0
    runs: int = 0
    """The runs since the level was last zero, which is the best guess of when a drift began."""

    def add(self, amount: float) -> None:
        self.level = max(0, self.level + amount)
        self.runs = self.runs + 1 if self.level else 0


@dataclass
class Detector:
    baselines: dict[str, Baseline] = field(default_factory=dict)
    success: Sum = field(default_factory=Sum)
    cost: Sum = field(default_factory=Sum)

    def observe(self, model: str, success: bool, cost: float | None) -> Signal | None:
        baseline = self.baselines.setdefault(model, Baseline())
        log_cost = None if cost is None else math.log(max(cost, LEAST_COST))
        self.success.add(baseline.surprise_at(success))
        self.cost.add(0 if log_cost is None else baseline.excess_of(log_cost))
        baseline.add(success, log_cost)
        if self.success.level > self._success_threshold():
            return "success"
        return "cost" if self.cost.level > COST_THRESHOLD else None

    def _success_threshold(self) -> float:
        watched = sum(baseline.runs for baseline in self.baselines.values())
        length = min(max(watched, SHORT_WATCH), LONG_WATCH) / SHORT_WATCH
        return SUCCESS_THRESHOLD + THRESHOLD_GROWTH * math.log(length)


class Said(NamedTuple):
    """An outcome that rests on one person's word."""

    person: int
    model: str
    success: bool
    closed_by: str | None = None
    """Who closed its pull request, if that is why it is a failure."""
    hides_a_success: bool = False
    """It overrules somebody else, who said that the run was good."""


def shared_fall(words: Sequence[Said]) -> int | None:
    """For how many outcomes success has been falling, if that shows without any one person.

    It starts afresh each time, so that it forgets what somebody has since taken back.
    """

    def without(person: int | None, closer: str | None) -> tuple[Signal | None, Sum]:
        signal, detector = None, Detector()
        for word in words:
            if word.person == person:
                if word.hides_a_success:  # Or overruling these would leave only others' failures.
                    signal = detector.observe(word.model, True, None)
            elif closer is None or word.closed_by != closer:
                signal = detector.observe(word.model, word.success, None)
        return signal, detector.success

    signal, fall = without(None, None)
    if not signal:
        return None
    # A forge's account could be anybody's, so the one that matters most is left out with each.
    closers = sorted({word.closed_by for word in words if word.closed_by is not None})
    closer = min(closers, key=lambda each: without(None, each)[1].level, default=None)
    people = [None, *{word.person for word in words}]
    return fall.runs if all(without(person, closer)[0] for person in people) else None


def _expected_costs(records: Mapping[str, Record]) -> dict[str, float]:
    """A model with no known cost is taken to be as dear as the dearest, never as free."""
    totals = {
        model: (r.total_cost + r.loan.total_cost, r.priced_runs + r.loan.priced_runs)
        for model, r in records.items()
    }
    seen = {model: cost / runs for model, (cost, runs) in totals.items() if runs > 0}
    listed = {m: r.list_cost for m, r in records.items() if r.list_cost is not None}
    known = listed | seen
    costs = {model: known.get(model, max(known.values(), default=0)) for model in records}
    # One freak bill must not rule a model out for good, so each mean includes one made-up run
    # at the cost of the cheapest model.
    cheapest = min(seen.values(), default=0)
    for model in seen:
        cost, runs = totals[model]
        costs[model] = (cost + cheapest) / (runs + 1)
    return costs
