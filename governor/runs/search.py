"""Finding runs, for the page, its export and the API. A page's cost does not grow with history."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Any

from django.db.models import BigIntegerField, Exists, F, Max, Min, OuterRef, Q, QuerySet
from django.db.models.functions import Cast

from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.audit_search import containing, decided_by, mentioning
from agentsettings.workspaces.models import AuditEvent, User, Workspace
from governor.runs.models import By, Run, Spend
from governor.runs.models.runs import stored_key
from governor.runs.selectors import visible_runs
from governor.runs.usage.totals import totals_of

# The most runs that one page looks through for matches, and the most whose calls it reads.
WINDOW = 5_000
CALLS_WINDOW = 1_000
FACETS = ["status", "source"]
BEGINS_WITH_HOST = re.compile(r"[\w-]+(\.[\w-]+)+/[^/]+/[^/]")
EXPORT_BATCH = 500
LONG_COLUMNS = ["report", "answer", "diff", "pull_request_body"]
EXPORT_COLUMNS = [
    "id", "created_at", "ended_at", "person", "project", "repository", "branch", "commit",
    "profile", "source", "client", "model", "status", "input_tokens", "output_tokens", "cost_usd",
    "cost_basis", "prompt",
]  # fmt: skip


@dataclass(frozen=True)
class Filters:
    text: str = ""
    since: date | None = None
    until: date | None = None
    project: str = ""
    repository: str = ""
    profile: str = ""
    person: str = ""
    charged_to: str = ""
    team: str = ""
    model: str = ""
    status: str = ""
    source: str = ""
    # One call of the run must meet all three.
    q: str = ""
    rule: str = ""
    outcome: str = ""

    @property
    def days(self) -> tuple[date, date]:
        return self.since or date.min, self.until or date.max


@dataclass(frozen=True)
class Found:
    runs: list[Run]
    older: int | None
    """The `before` of the next page, if there may be one."""


class Search:
    """The first filter that has an index uses it. The rest are checked on a window of its runs."""

    def __init__(self, reader: Actor, filters: Filters) -> None:
        indexed, others = _conditions(reader.workspace, filters)
        # A member's first filter is their own runs.
        first = indexed.pop(0) if indexed and reader.is_admin else Q()
        calls = _calls(filters)
        self._candidates = visible_runs(reader).filter(first, _period(reader.workspace, filters))
        self._rest = [*indexed, *others, *([calls] if calls else [])]
        self._window = CALLS_WINDOW if calls else WINDOW

    def everything(self) -> QuerySet[Run]:
        return self._candidates.filter(*self._rest)

    def page(self, size: int, before: int | None = None, *, whole: bool = False) -> Found:
        runs = self._candidates.filter(pk__lt=before) if before else self._candidates
        edge = None
        if self._rest:
            edge = runs.values_list("pk", flat=True)[self._window - 1 : self._window].first()
            runs = runs.filter(*self._rest, pk__gte=edge or 0)
        if not whole:
            runs = runs.select_related("machine").defer("plan", *LONG_COLUMNS)
        rows: list[Run] = list(runs.annotate(model=F("plan__model"))[: size + 1])
        return Found(rows[:size], rows[size - 1].pk if len(rows) > size else edge)

    def batches(self) -> Iterator[list[dict[str, Any]]]:
        """Every match, however many pages it takes to find them."""
        before = None
        while True:
            found = self.page(EXPORT_BATCH, before)
            yield [_exported(run) for run in found.runs]
            if (before := found.older) is None:
                return


def in_project(name: str) -> Q:
    return Q(project_name=name.strip().lower()) if name else Q()


def in_repository(typed: str) -> Q:
    """A remote in any spelling, a key such as `github.com/acme/app`, or its end, as `acme/app`."""
    if not typed:
        return Q()
    if whole := _whole_key(typed):
        return Q(repository=whole)
    end = stored_key(typed)
    return Q(repository__endswith=end) | Q(repository=end[1:]) if end else Q(pk__in=[])


def _whole_key(typed: str) -> str:
    """Empty if it names no host."""
    key = stored_key(f"https://{typed}" if BEGINS_WITH_HOST.match(typed) else typed)
    return "" if key.startswith("/") else key


def _conditions(workspace: Workspace, filters: Filters) -> tuple[list[Q], list[Q]]:
    """Those that have an index, with the likeliest to be rare first, and the others."""
    indexed: list[Q] = []
    others: list[Q] = []
    spent = _charged(workspace, filters)
    if filters.profile:
        if profile := workspace.profiles.filter(slug=filters.profile.lower()).first():
            indexed.append(Q(profile=profile))
        else:  # Only the ledger remembers a deleted one.
            spent &= Q(profile_name=filters.profile)
    if filters.person:
        person = User.objects.filter(email=filters.person.lower()).first()
        indexed.append(Q(person=person) if person else Q(pk__in=[]))
    if filters.repository:
        is_whole = _whole_key(filters.repository)
        (indexed if is_whole else others).append(in_repository(filters.repository))
    if filters.project:
        indexed.append(in_project(filters.project))
    indexed += [Q((name, value)) for name in FACETS if (value := getattr(filters, name))]
    if filters.text:
        others.append(containing("prompt", filters.text))
    if spent:
        others.append(Q(Exists(_spend_in(filters).filter(spent, run=OuterRef("pk")))))
    return indexed, others


def _charged(workspace: Workspace, filters: Filters) -> Q:
    """What one of a run's entries in the ledger must meet."""
    spent = Q(model=filters.model) if filters.model else Q()
    if filters.charged_to:
        spent &= _charged_to_profile(workspace, filters.charged_to.lower())
    if filters.team:
        spent &= _charged_to_team(workspace, filters.team)
    return spent


def _charged_to_profile(workspace: Workspace, slug: str) -> Q:
    """Not always the run's own profile: a judge has none, and spends for the run that it judges."""
    totals = totals_of(workspace.pk, is_month=True).filter(by=By.PROFILE, key__gt=0)
    ids = {
        *workspace.profiles.filter(slug=slug).values_list("pk", flat=True),
        *totals.filter(name=slug).values_list("key", flat=True),
    }
    return Q(profile_id__in=ids) | Q(profile_name=slug)


def _charged_to_team(workspace: Workspace, name: str) -> Q:
    """By the name that it has now, or had in Usage before it was renamed or deleted."""
    totals = totals_of(workspace.pk, is_month=True).filter(by=By.TEAM)
    ids = {
        *workspace.teams.filter(name__iexact=name).values_list("pk", flat=True),
        *totals.filter(name__iexact=name).values_list("key", flat=True),
    }
    return Q(teams__has_any_keys=[str(pk) for pk in ids]) if ids else Q(pk__in=[])


def _calls(filters: Filters) -> Q:
    outcome = Q(outcome=filters.outcome) if filters.outcome else Q()
    if not (wanted := outcome & decided_by(filters.rule) & mentioning(filters.q)):
        return Q()
    calls = Q(action__startswith="tool.") | Q(action="run.checked")
    return Q(Exists(AuditEvent.objects.filter(calls, wanted, run_id=OuterRef("pk"))))


def _period(workspace: Workspace, filters: Filters) -> Q:
    """Runs that began or spent on one of the days, so that these are the runs behind Usage."""
    if not (filters.since or filters.until):
        return Q()
    first, last = filters.days
    span = datetime.combine(first, time.min, UTC), datetime.combine(last, time.max, UTC)
    began, spend = Q(created_at__range=span), _spend_in(filters)
    ids = [
        *_id_range(workspace.runs.filter(began), "id"),
        *_id_range(spend.filter(workspace=workspace), "run"),
    ]
    within = Q(pk__range=(min(ids, default=0), max(ids, default=0)))
    return within & (began | Q(Exists(spend.filter(run=OuterRef("pk")))))


def _spend_in(filters: Filters) -> QuerySet[Spend]:
    return Spend.objects.filter(day__range=filters.days)


def _id_range(rows: QuerySet[Any], column: str) -> list[int]:
    number = Cast(column, BigIntegerField()) + 0  # With a plain id, a database would walk them all.
    return [pk for pk in rows.aggregate(first=Min(number), last=Max(number)).values() if pk]


def _exported(run: Run) -> dict[str, Any]:
    return {name: getattr(run, name) for name in EXPORT_COLUMNS} | {
        "person": run.person.email,
        "project": run.project_name,
        "profile": run.profile.slug if run.profile else "",
    }
