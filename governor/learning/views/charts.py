"""Success and cost over a profile's latest outcomes. Positions are percentages of the plot."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from statistics import fmean
from typing import NamedTuple

from agentsettings.common.characters import dollars
from profiles.models import Profile

LATEST = 2_000
MOST_POINTS = 40
LEAST_RUNS_PER_POINT = 10
# A version's label that is closer than this to the next one's would overprint it on a phone.
LABEL_GAP = 10


class Outcome(NamedTuple):
    created_at: datetime
    version: int
    success: bool
    cost: float | None
    signal: str


Group = tuple[float, Sequence[Outcome]]


class Mark(NamedTuple):
    x: float
    label: str


class Point(NamedTuple):
    x: float
    y: float
    value: str
    runs: int
    until: datetime


@dataclass(frozen=True)
class Chart:
    title: str
    ticks: list[tuple[int, str]]
    points: list[Point]


@dataclass(frozen=True)
class History:
    outcomes: list[Outcome]
    charts: list[Chart]
    versions: list[Mark]
    drifts: list[Mark]


def history_of(profile: Profile, *, with_drift: bool) -> History | None:
    rows = profile.observations.filter(on_trial=False).values_list(*Outcome._fields)[:LATEST]
    outcomes = [Outcome._make(row) for row in rows][::-1]
    if not outcomes:
        return None
    groups = list(_groups(outcomes))
    success = _means(groups, lambda outcome: outcome.success)
    cost = _means(groups, lambda outcome: outcome.cost)
    dearest = _rounded_up(max(cost.values(), default=0))
    charts = [
        _chart("Success", groups, success, 1, "{:.0%}".format),
        _chart("Mean cost", groups, cost, dearest, dollars),
    ]
    signals = [index for index, each in enumerate(outcomes) if each.signal and with_drift]
    drifts = [Mark(_percent(index + 0.5, len(outcomes)), "Drift") for index in signals]
    return History(outcomes, charts, _versions(outcomes), drifts)


def _groups(outcomes: Sequence[Outcome]) -> Iterator[Group]:
    """Stretches of nearly equal length, each with the position of its middle."""
    total = len(outcomes)
    count = min(max(total // LEAST_RUNS_PER_POINT, 1), MOST_POINTS)
    for index in range(count):
        start, end = total * index // count, total * (index + 1) // count
        yield _percent((start + end) / 2, total), outcomes[start:end]


def _means(groups: list[Group], read: Callable[[Outcome], float | None]) -> dict[int, float]:
    """Each group's mean, by its index. A group with no reading is left out, not drawn as zero."""
    readings = ([v for v in map(read, outcomes) if v is not None] for _, outcomes in groups)
    return {index: fmean(values) for index, values in enumerate(readings) if values}


def _chart(
    title: str,
    groups: list[Group],
    means: dict[int, float],
    top: float,
    as_text: Callable[[float], str],
) -> Chart:
    ticks = [(y, as_text(top * (100 - y) / 100)) for y in (0, 50, 100)]
    points = [
        Point(
            x,
            _percent(top - means[i], top),
            as_text(means[i]),
            len(outcomes),
            outcomes[-1].created_at,
        )
        for i, (x, outcomes) in enumerate(groups)
        if i in means
    ]
    return Chart(title, ticks, points)


def _versions(outcomes: Sequence[Outcome]) -> list[Mark]:
    """Marks each version's first outcome. A slow run of an older version may end after it."""
    marks: list[Mark] = []
    newest = 0
    for index, outcome in enumerate(outcomes):
        if outcome.version > newest:
            newest, x = outcome.version, _percent(index, len(outcomes))
            if marks and x - marks[-1].x < LABEL_GAP:
                marks[-1] = marks[-1]._replace(label="")
            marks.append(Mark(x, f"v{newest}"))
    return marks


def _rounded_up(cost: float) -> float:
    step: float = 10 ** math.floor(math.log10(max(cost, 0.01))) * 2
    return max(math.ceil(cost / step), 1) * step


def _percent(part: float, whole: float) -> float:
    return round(100 * part / whole, 2)
