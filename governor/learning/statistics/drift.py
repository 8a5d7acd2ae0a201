"""Self-starting CUSUM tests for a fall in success and a rise in cost.

Each run is measured against the past of its own model, so trying a weak or dear one is not drift.
"""

import math
from dataclasses import dataclass, field
from typing import Literal

# The runs that a model needs before it has a past to be measured against.
SUCCESS_WARM_UP, COST_WARM_UP = 10, 20

# Success: the log-likelihood ratio of "the odds of success have fallen to this share".
FALLEN_ODDS = 0.28
SUCCESS_THRESHOLD = 7.15
# A longer watch gives chance more tries, so between these lengths the threshold rises with it.
SHORT_WATCH, LONG_WATCH = 250, 2_000
THRESHOLD_GROWTH = 2

# Cost: standard deviations of log cost above the slack, summed. One freak bill counts for little.
COST_SLACK, COST_CLIP, COST_THRESHOLD = 0.5, 3, 14
LEAST_SPREAD = 0.25
LEAST_COST = 0.001

Signal = Literal["success", "cost"]


@dataclass
class Baseline:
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
    """Since it last stood at zero, which is the best guess of when things changed."""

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
