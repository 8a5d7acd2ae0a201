"""Sums of spend for a period. They come from the running totals wherever those can answer."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from itertools import islice, product
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Max, QuerySet
from django.utils import timezone

from agentsettings.workspaces.access import Actor, members_of
from agentsettings.workspaces.models import User
from governor.runs.models import By, Spend, SpendTotal
from governor.runs.usage.figures import FIGURES, SUMS, Figures
from governor.runs.usage.totals import COLUMNS, Label, labels, month_after, totals_of, utc_day

DAY = "day"
GROUPINGS = ["person", "team", "project", "profile", "model", DAY]
AMOUNTS = [
    "cost_usd", "reported_usd", "estimated_usd", "tokens", "input_tokens", "output_tokens",
    "unpriced_tokens", "runs", "unpriced_runs", "unreported_runs",
]  # fmt: skip
MAX_ROWS = 50_000

# Whose some figures are, and the last day that they cover.
Part = tuple[dict[str, Label], date, Figures]


@dataclass(frozen=True)
class Question:
    since: date
    until: date
    """Both days are included."""
    by: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Row:
    names: dict[str, str | None]
    """By grouping. None is no team, no profile, or a model that nobody named."""
    gone: list[str]
    """The groupings whose person has left, or whose team, project or profile has been deleted."""
    figures: Figures

    def flat(self) -> dict[str, Any]:
        return {**self.names, **amounts(self.figures), "gone": self.gone}


def amounts(figures: Figures) -> dict[str, Any]:
    return {name: getattr(figures, name) for name in AMOUNTS}


def usage_total(actor: Actor, question: Question) -> Figures:
    """It is not the sum of the rows by team, since a person may be in two."""
    parts = _parts(actor, Question(question.since, question.until))
    return sum((figures for _, _, figures in parts), Figures())


def usage_rows(actor: Actor, question: Question) -> list[Row]:
    """By day if it is a grouping, then the dearest first. A member gets only their own spend."""
    sums: dict[tuple[Label, ...], Figures] = defaultdict(Figures)
    names = {grouping: _Names(actor, grouping) for grouping in question.by}
    for whose, day, figures in _parts(actor, question):
        sums[tuple(each.identify(whose[by], day) for by, each in names.items())] += figures
        if len(sums) > MAX_ROWS:
            raise _too_many()

    rows = []
    for identities, figures in sums.items():
        whose = dict(zip(question.by, identities, strict=True))
        gone = [by for by, label in whose.items() if names[by].is_gone(label)]
        if figures:
            rows.append(
                Row({by: names[by].of(label) for by, label in whose.items()}, gone, figures)
            )
    return sorted(rows, key=_order)


def first_day(actor: Actor) -> date | None:
    days = totals_of(actor.workspace.pk, is_month=False).filter(by=By.WORKSPACE)
    return days.order_by("start").values_list("start", flat=True).first()


def _parts(actor: Actor, question: Question) -> Iterator[Part]:
    workspace_id, person_id = actor.workspace.pk, 0 if actor.is_admin else actor.user.pk
    asked = [By(each) for each in question.by if each != DAY]
    others = [by for by in asked if by != By.PERSON]
    is_daily = DAY in question.by
    in_months, in_days = _spans(question, whole_months=not is_daily)
    months, days = (totals_of(workspace_id, is_month=each) for each in (True, False))
    entries = Spend.objects.filter(workspace=workspace_id)

    if not person_id and len(asked) > 1:
        entries = entries.filter(day__range=(question.since, question.until))
        yield from _from_ledger(entries, asked, is_daily)
    elif not person_id:
        by = asked[0] if asked else By.WORKSPACE
        yield from _from_totals(months, in_months, by)
        yield from _from_totals(days, in_days, by, is_daily)
    elif not others:
        yield from _from_totals(months.filter(key=person_id), in_months, By.PERSON)
        yield from _from_totals(days.filter(key=person_id), in_days, By.PERSON, is_daily)
    else:
        if len(asked) == 1:
            own = totals_of(workspace_id, is_month=True, person_id=person_id)
            yield from _from_totals(own, in_months, asked[0])
        else:
            in_days = [(question.since, question.until)]
        for span in in_days:
            own_entries = entries.filter(person=person_id, day__range=span)
            yield from _from_ledger(own_entries, asked, is_daily)


Spans = list[tuple[date, date]]


def _spans(question: Question, *, whole_months: bool) -> tuple[Spans, Spans]:
    """The period's whole months, and the days at its ends. Nothing is spent after today."""
    today, one_day = utc_day(timezone.now()), timedelta(days=1)
    since = question.since
    if since > today:
        return [], []
    after = month_after(today) if question.until >= today else question.until + one_day
    start, end = since if since.day == 1 else month_after(since), after.replace(day=1)
    if not whole_months or start >= end:
        return [], [(since, after - one_day)]
    ends = [
        (first, last - one_day) for first, last in [(since, start), (end, after)] if first < last
    ]
    return [(start, end - one_day)], ends


def _from_totals(
    totals: QuerySet[SpendTotal], spans: Spans, by: By, is_daily: bool = False
) -> Iterator[Part]:
    for span in spans:
        rows = totals.filter(by=by, start__range=span)
        for (key, name), day, figures in _summed(rows, ["key", "name"], "start", is_daily):
            yield {by.value: (key, name), DAY: (0, day.isoformat())}, day, figures


def _from_ledger(entries: QuerySet[Spend], asked: list[By], is_daily: bool) -> Iterator[Part]:
    columns = [column for by in asked for column in COLUMNS[by]]
    for values, day, figures in _summed(entries, columns, "day", is_daily):
        rest = iter(values)
        choices = [labels(by, list(islice(rest, len(COLUMNS[by])))) for by in asked]
        for chosen in product(*choices):
            whose = dict(zip(map(str, asked), chosen, strict=True))
            yield whose | {DAY: (0, day.isoformat())}, day, figures


def _summed(
    rows: QuerySet, columns: list[str], day_column: str, is_daily: bool
) -> Iterator[tuple[tuple, date, Figures]]:
    grouped = rows.values_list(*columns, *[day_column] * is_daily)
    found = list(grouped.annotate(last=Max(day_column), **SUMS)[: MAX_ROWS + 1])
    if len(found) > MAX_ROWS:
        raise _too_many()
    for row in found:
        day, *sums = row[-len(FIGURES) - 1 :]
        yield row[: len(columns)], day, Figures(*sums)


def _too_many() -> ValidationError:
    return ValidationError(
        f"That is more than {MAX_ROWS:,} rows. Choose a shorter period, or group by less."
    )


class _Names:
    """What to call the things of one grouping: as they are now, or else as they last spent."""

    def __init__(self, actor: Actor, grouping: str) -> None:
        self.grouping, self.last = grouping, dict[int, tuple[date, str]]()
        present = {
            "person": members_of(actor.workspace).values_list("pk", "email"),
            "team": actor.workspace.teams.values_list("pk", "name"),
            "project": actor.workspace.projects.values_list("pk", "name"),
            "profile": actor.workspace.profiles.values_list("pk", "slug"),
        }.get(grouping)
        self.present = None if present is None else dict(present.order_by())

    def identify(self, label: Label, day: date) -> Label:
        """Whatever has an id is one row, under however many names it has spent."""
        key, name = label
        self.last[key] = max(self.last.get(key, (day, name)), (day, name))
        return key, "" if key else name

    def is_gone(self, label: Label) -> bool:
        return self.present is not None and any(label) and label[0] not in self.present

    def of(self, label: Label) -> str | None:
        key, name = label
        if not key:
            return name or None
        if self.present and key in self.present:
            return self.present[key]
        return self._leavers[key] if self.grouping == "person" else self.last[key][1]

    @cached_property
    def _leavers(self) -> dict[int, str]:
        return dict(User.objects.filter(pk__in=self.last).values_list("pk", "email"))


def _order(row: Row) -> tuple:
    names = [name or "" for name in row.names.values()]
    return row.names.get(DAY) or "", -row.figures.micros, -row.figures.tokens, names, row.gone
