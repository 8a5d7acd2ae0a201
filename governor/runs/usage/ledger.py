"""Recording what runs use. A run's figures, the ledger and its totals change here, together."""

from collections import defaultdict
from copy import copy
from dataclasses import asdict, replace
from datetime import date, datetime
from typing import Any

from django.utils import timezone

from agentsettings.workspaces.access import teams_of
from governor.runs.models import CostBasis, Purpose, Run, Source, Spend
from governor.runs.usage import caps
from governor.runs.usage.figures import Figures
from governor.runs.usage.pricing import Used
from governor.runs.usage.totals import accounts_of, add_to_totals, this_month, utc_day
from profiles.access.runnable import is_open_to

# The most that one run can add, so that no report can overflow a total.
MAX_TOKENS = 10**12
MAX_MICROS = 10**12
# A run's further models are recorded without their names.
MAX_MODELS = 50
AMOUNTS = [
    "input_tokens",
    "output_tokens",
    "unpriced_tokens",
    "reported_micros",
    "estimated_micros",
]


def record_spend(run: Run, used: Used, *, at: datetime | None = None, so_far: bool = False) -> None:
    """Call it with the workspace locked. A run that has used nothing is counted as unreported.

    With `so_far`, `used` is all that the run has used, and so it corrects the earlier reports.
    """
    entries = list(Spend.objects.filter(run=run).order_by("day", "pk"))
    if entries and not used.by_model:
        return
    before = {entry.pk: Figures.of(entry) for entry in entries}
    payer = entries[0] if entries else _payer(run)
    book = _Book(entries, payer, utc_day(at or timezone.now()))
    by_model = book.with_few_names(used.by_model or {run.plan["model"] or "": Figures()})
    if so_far:
        book.correct_to(by_model, used.is_reported)
    else:
        book.add(by_model)
    total = book.total()
    book.count_run(by_model, is_reported=bool(used.by_model))

    changes = [(entry, Figures.of(entry) - before.get(entry.pk, Figures())) for entry in entries]
    for entry, change in changes:
        if change and Figures.of(entry):
            entry.save()
        elif change:
            entry.delete()
    add_to_totals(run.workspace_id, changes)
    if used.by_model:
        _show_on(run, total, used.is_reported)
        added = (change for entry, change in changes if entry.day >= this_month())
        caps.after_spend(run, accounts_of(payer), sum(added, Figures()))


def settle_spend(run: Run) -> None:
    """It goes back to the queue, and its next runner will count from nothing."""
    Spend.objects.filter(run=run).update(is_settled=True)


class _Book:
    """One run's entries, as they are changed in memory. `day` is that of the report."""

    def __init__(self, entries: list[Spend], payer: Spend, day: date) -> None:
        self.entries, self.payer, self.day = entries, payer, day

    def total(self) -> Figures:
        return sum(map(Figures.of, self.entries), Figures())

    def with_few_names(self, by_model: dict[str, Figures]) -> dict[str, Figures]:
        named = list(dict.fromkeys([*(e.model for e in self.entries), *by_model]))[:MAX_MODELS]
        kept: dict[str, Figures] = defaultdict(Figures)
        for model, figures in by_model.items():
            kept[model if model in named else ""] += figures
        return kept

    def add(self, by_model: dict[str, Figures]) -> None:
        for model, figures in by_model.items():
            entry, total = self._todays(model), self.total()
            for name in AMOUNTS:
                is_money = name.endswith("micros")
                had = self.total().micros if is_money else getattr(total, name)
                room = (MAX_MICROS if is_money else MAX_TOKENS) - had
                setattr(entry, name, getattr(entry, name) + min(getattr(figures, name), room))

    def correct_to(self, by_model: dict[str, Figures], is_reported: bool) -> None:
        """The earliest days keep what they had, as far as it goes. Any more is today's."""
        left: dict[str, Figures] = defaultdict(Figures, by_model)
        for entry in self.entries:
            if entry.is_settled:
                continue
            had, rest = Figures.of(entry), left[entry.model]
            cost = min(had.micros, rest.micros)
            kept = Figures(
                input_tokens=min(had.input_tokens, rest.input_tokens),
                output_tokens=min(had.output_tokens, rest.output_tokens),
                unpriced_tokens=min(had.unpriced_tokens, rest.unpriced_tokens),
                reported_micros=cost if is_reported else 0,
                estimated_micros=0 if is_reported else cost,
            )
            _set(entry, kept)
            left[entry.model] -= kept
        self.add({model: rest for model, rest in left.items() if rest})

    def count_run(self, by_model: dict[str, Figures], *, is_reported: bool) -> None:
        """Once: on the first day that it used anything, under the model that it used most then."""
        for entry in self.entries:
            _set(entry, replace(Figures.of(entry), runs=0, unpriced_runs=0, unreported_runs=0))
        in_use = [entry for entry in self.entries if Figures.of(entry)]
        first = min(in_use or [self._todays(next(iter(by_model)))], key=_first_and_largest)
        first.runs, first.unreported_runs = 1, int(not is_reported)
        first.unpriced_runs = int(not is_reported or self.total().unpriced_tokens > 0)

    def _todays(self, model: str) -> Spend:
        for entry in self.entries:
            if (entry.day, entry.model, entry.is_settled) == (self.day, model, False):
                return entry
        entry = copy(self.payer)
        entry.pk, entry.day, entry.model, entry.is_settled = None, self.day, model, False
        _set(entry, Figures())
        self.entries.append(entry)
        return entry


def _first_and_largest(entry: Spend) -> tuple[date, int]:
    return entry.day, -entry.input_tokens - entry.output_tokens


def _set(entry: Spend, figures: Figures) -> None:
    vars(entry).update(asdict(figures))


def _payer(run: Run) -> Spend:
    """Whose all of the run's spend is. It is decided at its first report."""
    teams = teams_of(run.person, run.workspace).values_list("pk", "name")
    payer = Spend(
        workspace_id=run.workspace_id,
        run_id=run.pk,
        person_id=run.person_id,
        project_id=run.project_id or 0,
        project_name=run.project_name,
        teams={str(pk): name for pk, name in teams},
    )
    under = run.parent if run.purpose == Purpose.JUDGE and run.parent else run
    if under.profile is None:
        payer.profile_name = under.plan["profile"] or ""
    # A machine can name any profile, and must not use up the caps of one that is closed to it.
    elif run.source != Source.SESSION or is_open_to(under.profile, run.person):
        payer.profile_id, payer.profile_name = under.profile.pk, under.profile.slug
    return payer


def _show_on(run: Run, total: Figures, is_reported: bool) -> None:
    if total.unpriced_tokens:
        basis = CostBasis.PARTIAL if total.micros else CostBasis.UNPRICED
    else:
        is_exact = is_reported and not total.estimated_micros
        basis = CostBasis.REPORTED if is_exact else CostBasis.ESTIMATED
    values: dict[str, Any] = {
        "cost_usd": None if basis == CostBasis.UNPRICED else total.cost_usd,
        "cost_basis": basis,
    }
    for name in ("input_tokens", "output_tokens"):
        if getattr(total, name) or getattr(run, name) is not None:
            values[name] = getattr(total, name)
    Run.objects.filter(pk=run.pk).update(**values)
    vars(run).update(values)
