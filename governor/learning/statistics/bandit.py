"""Choosing among models by Thompson sampling on net value: success × its worth − cost."""

from collections.abc import Mapping
from dataclasses import dataclass
from random import Random

# Counting each outcome twice narrows the draws. Plain sampling explores more than pays off in the
# few hundred runs that a model stays current for.
SHARPNESS = 2


@dataclass(frozen=True)
class Record:
    runs: float = 0
    successes: float = 0
    priced_runs: float = 0
    total_cost: float = 0
    list_cost: float | None = None
    """What a typical run would cost at the model's price, if it has one."""

    @property
    def failures(self) -> float:
        return max(self.runs - self.successes, 0)

    @property
    def expected_success(self) -> float:
        return (max(self.successes, 0) + 1) / (max(self.successes, 0) + self.failures + 2)


def expected_costs(records: Mapping[str, Record]) -> dict[str, float]:
    """A model with no known cost is taken to be as dear as the dearest, never as free."""
    seen = {m: r.total_cost / r.priced_runs for m, r in records.items() if r.priced_runs > 0}
    listed = {m: r.list_cost for m, r in records.items() if r.list_cost is not None}
    known = listed | seen
    costs = {model: known.get(model, max(known.values(), default=0)) for model in records}
    # One freak bill must not rule a model out for good, so each starts with a run at the best rate.
    cheapest = min(seen.values(), default=0)
    for model in seen:
        record = records[model]
        costs[model] = (record.total_cost + cheapest) / (record.priced_runs + 1)
    return costs


def net_values(records: Mapping[str, Record], worth: float) -> dict[str, float]:
    costs = expected_costs(records)
    return {model: worth * r.expected_success - costs[model] for model, r in records.items()}


def incumbent(records: Mapping[str, Record], worth: float) -> str:
    """The best so far among those tried, or the first if none has been."""
    values = net_values(records, worth)
    tried = [model for model, record in records.items() if record.runs > 0]
    return max(tried, key=values.__getitem__, default=next(iter(records)))


def choose(records: Mapping[str, Record], worth: float, random: Random) -> str:
    costs = expected_costs(records)

    def draw(model: str) -> float:
        record = records[model]
        # The prior leans optimistic, so that a new candidate gets its turn.
        wins, losses = SHARPNESS * max(record.successes, 0) + 3, SHARPNESS * record.failures + 1
        return worth * random.betavariate(wins, losses) - costs[model]

    return max(records, key=draw)
