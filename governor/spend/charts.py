"""The geometry of the Usage page's chart, in percentages of its height and width."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta

from django.utils import timezone

from governor.runs.usage.figures import Figures
from governor.runs.usage.totals import month_after, utc_day
from governor.spend.reports import Question, Row

MOST_DAYS = 93  # A longer period has a column for each month.
CENT = 10_000


@dataclass(frozen=True)
class Column:
    since: date
    until: date
    figures: Figures
    x: float
    reported: float
    estimated: float

    @property
    def reported_y(self) -> float:
        return round(100 - self.reported, 2)

    @property
    def estimated_y(self) -> float:
        return round(100 - self.reported - self.estimated, 2)


@dataclass(frozen=True)
class Chart:
    is_monthly: bool
    columns: list[Column]
    width: float
    ticks: list[tuple[int, float]]
    """Each line's height from the top, and its dollars."""


def chart_of(question: Question, days: list[Row]) -> Chart:
    """`days` is the period's rows by day, of which there is at least one."""
    until = min(question.until, utc_day(timezone.now()))
    is_monthly = (until - question.since).days >= MOST_DAYS
    sums: dict[date, Figures] = defaultdict(Figures)
    for row in days:
        day = date.fromisoformat(row.names["day"] or "")
        sums[day.replace(day=1) if is_monthly else day] += row.figures

    spans, start = [], min(sums) if is_monthly else question.since
    while start <= until:
        after = month_after(start) if is_monthly else start + timedelta(days=1)
        spans.append((start, after - timedelta(days=1)))
        start = after

    top, step = _round_up(max(each.micros for each in sums.values())), 100 / max(len(spans), 7)
    columns = [
        Column(
            max(first, question.since),
            min(last, until),
            sums[first],
            x=round(step * (number + 0.1), 2),
            reported=round(100 * sums[first].reported_micros / top, 2),
            estimated=round(100 * sums[first].estimated_micros / top, 2),
        )
        for number, (first, last) in enumerate(spans)
    ]
    ticks = [(y, top * (100 - y) / 10**8) for y in (0, 50, 100)]
    return Chart(is_monthly, columns, round(step * 0.8, 2), ticks)


def _round_up(micros: int) -> int:
    """To a figure whose half is round too."""
    unit = max(10 ** (len(str(micros)) - 1), CENT)
    return next(unit * times for times in (2, 4, 6, 8, 10) if unit * times >= micros)
