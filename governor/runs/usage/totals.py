"""The ledger's running sums: for each day and month, by each thing that spend is charged to."""

from collections import defaultdict
from datetime import UTC, date, datetime, timedelta
from itertools import product
from typing import Any

from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone

from governor.runs.models import By, Spend, SpendTotal
from governor.runs.usage.figures import FIGURES, SUMS, Figures

# The ledger's columns that say whose an entry is.
COLUMNS = {
    By.WORKSPACE: [],
    By.PERSON: ["person_id"],
    By.TEAM: ["teams"],
    By.PROJECT: ["project_id", "project_name"],
    By.PROFILE: ["profile_id", "profile_name"],
    By.MODEL: ["model"],
}
# Each person's part of these is summed too, but only by the month.
PERSONAL = [By.TEAM, By.PROJECT, By.PROFILE, By.MODEL]
# The ORM's upsert can only replace a value, not add to it.
TABLE, KEY = (
    SpendTotal._meta.db_table,
    'workspace_id, person_id, kind, is_month, start, "key", name',
)
ADD = f"""
    INSERT INTO {TABLE} ({KEY}, {", ".join(FIGURES)})
    VALUES ({", ".join(["%s"] * (7 + len(FIGURES)))})
    ON CONFLICT ({KEY}) DO UPDATE
    SET {", ".join(f"{name} = {TABLE}.{name} + excluded.{name}" for name in FIGURES)}
"""

Label = tuple[int, str]
"""An id and a name. Either may be missing, as 0 or empty."""
Sums = dict[tuple[int, By, bool, date, Label], Figures]


def utc_day(moment: datetime) -> date:
    return moment.astimezone(UTC).date()


def this_month() -> date:
    return utc_day(timezone.now()).replace(day=1)


def month_after(day: date) -> date:
    return (day.replace(day=1) + timedelta(days=31)).replace(day=1)


def spent_this_month(workspace_id: int, by: By = By.WORKSPACE, key: int = 0) -> Figures:
    """`key` is the id of the person, team, project or profile."""
    rows = _this_months(workspace_id).filter(by=by, key=key)
    return sum((Figures(*row) for row in rows.values_list(*FIGURES)), Figures())


def month_totals(
    workspace_id: int, accounts: list[tuple[By, int]]
) -> dict[tuple[By, int], Figures]:
    """This month's, for each of these accounts, in one query."""
    totals: dict[tuple[By, int], Figures] = defaultdict(Figures)
    kinds, keys = {by for by, _ in accounts}, {key for _, key in accounts}
    rows = _this_months(workspace_id).filter(by__in=kinds, key__in=keys)
    for by, key, *figures in rows.values_list("by", "key", *FIGURES):
        totals[By(by), key] += Figures(*figures)
    return totals


def accounts_of(entry: Spend) -> list[tuple[By, int]]:
    """What can have a cap, and is charged for this entry. The workspace's key is 0."""
    charged = ((by, key) for by in By for key, _ in labels(by, _whose(entry, by)))
    return [(by, key) for by, key in charged if key or by == By.WORKSPACE]


def labels(by: By, values: list) -> list[Label]:
    """From the values of `COLUMNS[by]`. Only teams can be several."""
    match by:
        case By.WORKSPACE:
            return [(0, "")]
        case By.PERSON:
            return [(values[0], "")]
        case By.TEAM:
            return [(int(pk), name) for pk, name in values[0].items()] or [(0, "")]
        case By.MODEL:
            return [(0, values[0])]
        case _:
            return [(values[0], values[1])]


def totals_of(workspace_id: int, *, is_month: bool, person_id: int = 0) -> QuerySet[SpendTotal]:
    # SQLite uses an index for `IN (1)`, but not for the bare column that `=True` becomes.
    return SpendTotal.objects.filter(
        workspace=workspace_id, person_id=person_id, is_month__in=[is_month]
    )


def add_to_totals(workspace_id: int, changes: list[tuple[Spend, Figures]]) -> None:
    sums: Sums = defaultdict(Figures)
    for (entry, change), by in product(changes, By):
        if change:
            _add_day(sums, by, entry.day, _whose(entry, by), change)
            _add_own(sums, by, entry.day, _whose(entry, by), change, entry.person_id)
    _store(workspace_id, sums)


def recount_totals(workspace_id: int) -> None:
    """For a ledger that was written in bulk."""
    SpendTotal.objects.filter(workspace=workspace_id).delete()
    ledger = Spend.objects.filter(workspace=workspace_id)
    days = ledger.values_list("day", flat=True).distinct()
    for month, by in product({day.replace(day=1) for day in days}, By):
        sums: Sums = defaultdict(Figures)
        entries = ledger.filter(day__gte=month, day__lt=month_after(month))
        for day, *row in entries.values_list("day", *COLUMNS[by]).annotate(**SUMS):
            _add_day(sums, by, day, row, Figures(*row[-len(FIGURES) :]))
        if by in PERSONAL:
            for person, *row in entries.values_list("person", *COLUMNS[by]).annotate(**SUMS):
                _add_own(sums, by, month, row, Figures(*row[-len(FIGURES) :]), person)
        _store(workspace_id, sums)


def _add_day(sums: Sums, by: By, day: date, whose: list, change: Figures) -> None:
    for label in labels(by, whose):
        sums[0, by, False, day, label] += change
        sums[0, by, True, day.replace(day=1), label] += change


def _add_own(sums: Sums, by: By, day: date, whose: list, change: Figures, person_id: int) -> None:
    for label in labels(by, whose) if by in PERSONAL else ():
        sums[person_id, by, True, day.replace(day=1), label] += change


def _store(workspace_id: int, sums: Sums) -> None:
    rows: list[tuple[Any, ...]] = [
        (workspace_id, person_id, by.value, is_month, start.isoformat(), *label, *change.values)
        for (person_id, by, is_month, start, label), change in sums.items()
    ]
    with connection.cursor() as cursor:
        cursor.executemany(ADD, rows)


def _whose(entry: Spend, by: By) -> list:
    return [getattr(entry, column) for column in COLUMNS[by]]


def _this_months(workspace_id: int) -> QuerySet[SpendTotal]:
    return totals_of(workspace_id, is_month=True).filter(start=this_month())
