"""Finding events at a cost that does not grow with the log.

Every tool call writes an event, and each index slows that, so few filters have one. Instead a page
starts at an event's id and reads at most `REACH` events. If it is not full by then, it says where
to go on from.
"""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from django.db.models import Exists, F, Max, OuterRef, Q, QuerySet
from django.db.models.fields.json import KT
from django.db.models.functions import Coalesce, Length
from django.db.models.lookups import Exact

from agentsettings.workspaces import above
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import AuditEvent, Role, Workspace
from agentsettings.workspaces.models.audit import (
    AUDITED_ARGUMENTS_LENGTH,
    LATE,
    NOTABLE,
    OWNERS_ONLY,
    TOOL_CALLED,
    Outcome,
)

REACH = 100_000
LARGEST_ID = 2**63 - 2
MAX_REMOTE = 2000
BACKWARDS = "This is before the first day."
EXPORT_BATCH = 1000
EXPORT_COLUMNS = [
    "id", "created_at", "actor", "action", "target", "outcome", "rule", "run_id", "profile_id",
    "profile_version", "detail", "arrived_at", "project", "repository", "rule_name", "approved_by",
    "amends",
]  # fmt: skip
STORED_AT = Coalesce("arrived_at", "created_at")
# Ids follow that time, but only as closely as the clocks of two nodes agree.
CLOCK_SLACK = timedelta(minutes=5)
ARGUMENTS_WERE_CUT = Q(Exact(Length(KT("detail__arguments")), AUDITED_ARGUMENTS_LENGTH))
# What an agent CLI puts before a gateway tool's name: in a launched run, or once connected.
CLIENT_PREFIX = r"mcp__?(gw|agentsettings)__?"
# Clients show `hub.read` as `hub__read`, some after their own name for the gateway.
ALIAS = re.compile(rf"({CLIENT_PREFIX}|mcp__\S+?__(?=\S+__))?(?P<alias>[\w-]+__[\w-]+)")
# The alias of a long or odd name is its start, with `_` for each odd character, and then a hash.
HASHED_ALIAS = re.compile(r"(.+)_[0-9a-f]{10}")


@dataclass(frozen=True)
class Filters:
    q: str = ""
    person: str = ""
    action: str = ""
    outcome: str = ""
    rule: str = ""
    project: str = ""
    repository: str = ""
    profile: int | None = None
    run: int | None = None
    since: date | None = None
    until: date | None = None


@dataclass(frozen=True)
class Found:
    items: list[AuditEvent]
    """Newest first."""
    older: int | None
    """The `before` of the next page, if there may be one."""
    newer: int | None
    """The `after` of the previous page."""


class Search:
    def __init__(self, reader: Actor, filters: Filters) -> None:
        self._workspace = workspace = reader.workspace
        self._log = workspace.audit_events.all()
        self._candidates, indexed = _candidates(workspace, filters)
        self._must_sift = replace(filters, since=None, until=None) != indexed
        self._conditions = _conditions(workspace, filters)
        if reader.role is not Role.OWNER:
            self._conditions &= ~Q(action__startswith=OWNERS_ONLY)
        self._first, self._last = _id_range(self._log, filters)

    def page(self, size: int, *, before: int | None = None, after: int | None = None) -> Found:
        if after is not None:
            events, newer = self._walk("id", max(after + 1, self._first), self._last, size)
            return Found(events[::-1], older=after + 1, newer=newer)
        last = self._last if before is None else min(before - 1, self._last)
        events, older = self._walk("-id", self._first, last, size)
        return Found(events, older=older, newer=None if before is None else before - 1)

    def everything(self) -> QuerySet[AuditEvent]:
        return self._candidates.filter(self._conditions, id__range=(self._first, self._last))

    def batches(self) -> Iterator[list[dict[str, Any]]]:
        """Every match, however many pages it takes to find them."""
        before = None
        while True:
            found = self.page(EXPORT_BATCH, before=before)
            events = with_places(self._workspace, found.items)
            yield [{name: getattr(each, name) for name in EXPORT_COLUMNS} for each in events]
            if (before := found.older) is None:
                return

    def _walk(
        self, order: str, first: int, last: int, size: int
    ) -> tuple[list[AuditEvent], int | None]:
        """Matches between two ids, and the id at which it stopped if that was short of the end."""
        rows = self._candidates.order_by(order)
        horizon = self._horizon(order, first, last) if self._must_sift else None
        if horizon is not None:
            first, last = (first, horizon) if order == "id" else (horizon, last)
        events = list(rows.filter(self._conditions, id__range=(first, last))[: size + 1])
        return events[:size], events[size - 1].pk if len(events) > size else horizon

    def _horizon(self, order: str, first: int, last: int) -> int | None:
        """The id `REACH` events on from the first candidate, unless the candidates end sooner."""

        def ids(events: QuerySet[AuditEvent], start: int | None = None) -> QuerySet[Any, int]:
            span = (start or first, last) if order == "id" else (first, start or last)
            return events.filter(id__range=span).order_by(order).values_list("id", flat=True)

        start = ids(self._candidates).first()
        horizon = start and ids(self._log, start)[REACH - 1 :].first()
        return horizon if horizon and ids(self._candidates, horizon).exists() else None


def with_places(workspace: Workspace, events: Sequence[AuditEvent]) -> Sequence[AuditEvent]:
    """Fills in each one's project and repository. Its run has them, so no call writes them."""
    places = above.contents.places_of_runs(workspace, {e.run_id for e in events if e.run_id})
    for event in events:
        event.project, event.repository = places.get(event.run_id or 0, ("", ""))
    return events


def mentioning(words: str) -> Q:
    return Q(*map(_mentions, words.split()))


def containing(column: str, text: str, *, as_json: bool = False) -> Q:
    """In either case. `icontains` does that only for ASCII on SQLite."""
    if text.isascii():
        return Q((f"{column}__icontains", json.dumps(text)[1:-1] if as_json else text))

    def spellings(letter: str) -> str:
        cases = {letter, letter.lower(), letter.upper()}
        if as_json:  # Only some databases escape what is not ASCII.
            cases = {json.dumps(c, ensure_ascii=e)[1:-1] for c in cases for e in (True, False)}
        return f"(?:{'|'.join(map(re.escape, sorted(cases)))})"

    return Q((f"{column}__iregex", "".join(map(spellings, text))))


def decided_by(rule: str) -> Q:
    """As text, or a rule named `404` would be compared as a number."""
    return Q(detail__rule__iexact=rule) if rule else Q()


def _candidates(workspace: Workspace, filters: Filters) -> tuple[QuerySet[AuditEvent], Filters]:
    """The fewest rows that one index can list in order, and the filter that they already meet."""
    log = workspace.audit_events
    if filters.run and above.contents.has_run(workspace, filters.run):
        return AuditEvent.objects.filter(run_id=filters.run), Filters(run=filters.run)
    if filters.action not in {"", TOOL_CALLED}:
        return log.filter(NOTABLE, action=filters.action), Filters(action=filters.action)
    if filters.outcome not in {"", Outcome.ALLOWED}:
        return log.filter(NOTABLE, outcome=filters.outcome), Filters(outcome=filters.outcome)
    if filters.profile and above.contents.profile_names(workspace).filter(pk=filters.profile):
        events = AuditEvent.objects.filter(profile_id=filters.profile)
        return events, Filters(profile=filters.profile)
    return log.all(), Filters()


def _conditions(workspace: Workspace, filters: Filters) -> Q:
    lookups = {
        "actor__icontains": filters.person,
        "action": filters.action,
        "outcome": filters.outcome,
        "profile_id": filters.profile,
        "run_id": filters.run,
        "created_at__gte": filters.since and datetime.combine(filters.since, time.min, UTC),
        "created_at__lte": filters.until and datetime.combine(filters.until, time.max, UTC),
    }
    conditions = Q(workspace=workspace, **{name: value for name, value in lookups.items() if value})
    if filters.project or filters.repository:
        runs = above.contents.runs_in(workspace, filters.project, filters.repository)
        there = Q(Exists(runs.filter(pk=OuterRef("run_id"))))
        if not filters.repository:
            there |= Q(action__startswith="project.", target=filters.project.lower())
        conditions &= there
    return conditions & decided_by(filters.rule) & mentioning(filters.q)


def _mentions(word: str) -> Q:
    anywhere = containing("target", word) | containing("rule", word)
    anywhere |= containing("detail__arguments", word, as_json=True)
    # The footprint still has what a long command ran after the cut.
    anywhere |= ARGUMENTS_WERE_CUT & containing("detail__footprint", word, as_json=True)
    if shown := ALIAS.fullmatch(word):
        name = shown["alias"].replace("__", ".", 1)
        anywhere |= Q(target__icontains=name)
        if hashed := HASHED_ALIAS.fullmatch(shown["alias"]):
            anywhere |= Q(target__regex="^" + re.sub("_+", "[^A-Za-z0-9]+", hashed[1]))
    return anywhere


def _id_range(events: QuerySet[AuditEvent], filters: Filters) -> tuple[int, int]:
    """Ids that enclose the dates. Bisecting for them saves an index on time."""
    first, last = 0, LARGEST_ID
    if filters.since:
        first = _first_id_from(events, filters.since, -CLOCK_SLACK)
    if filters.until:
        last = _first_id_from(events, filters.until, timedelta(days=1) + CLOCK_SLACK)
        start = datetime.combine(filters.since or date.min, time.min, UTC)
        dates = start, datetime.combine(filters.until, time.max, UTC)
        late = events.filter(LATE, created_at__range=dates).aggregate(last=Max(F("id") + 0))
        last = max(last, late["last"] or 0)  # With a plain id, a database would walk the whole log.
    return first, last


def _first_id_from(events: QuerySet[AuditEvent], day: date, offset: timedelta) -> int:
    midnight = datetime.combine(day, time.min, UTC)

    def is_late_enough(pk: int) -> bool:
        stored_at = (
            events.filter(id__gte=pk).order_by("id").values_list(STORED_AT, flat=True).first()
        )
        return stored_at is None or stored_at - midnight >= offset

    newest = events.values_list("id", flat=True).first() or 0
    return bisect_left(range(newest + 1), True, key=is_late_enough)
