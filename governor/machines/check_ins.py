"""A check-in: store what has happened on a machine, and tell it what has changed here."""

import json
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agentsettings.common.errors import Refusal, without_undoing_the_rest
from agentsettings.workspaces.access import lock_workspace, require_admitted, why_barred
from agentsettings.workspaces.models import User
from capabilities.models.secret import own_secrets_to_mask
from governor.machines import queries, sessions
from governor.machines.messages import (
    Called,
    CheckIn,
    Ended,
    Event,
    Facts,
    Moved,
    Noted,
    Started,
    Used,
    read_event,
)
from governor.machines.terms import WorkspaceTerms
from governor.protocol.machines import MAX_EVENTS, MAX_OPEN, CheckedIn
from governor.protocol.outcomes import MAX_REQUESTS
from governor.runs.models import MACHINE_LIFETIME, Machine, Run, Status
from profiles.models import Profile

SEEN_PRECISION = timedelta(minutes=1)
MAX_SESSIONS_AT_ONCE = 20
MAX_BYTES_AT_ONCE = 128 * 1024
MAX_PRICES_AT_ONCE = 50
MAX_CACHED_WORKSPACES = 64
UNREADABLE = "Its machine sent an event that the server could not read, which was left out."


class Revoked(Refusal):
    """A machine tells this from a proxy's 401 by the command's name in it."""

    status = 401

    def __init__(self) -> None:
        super().__init__("This machine is not connected. Run `agentsettings connect`.")


class Unreadable(Refusal):
    status = 400

    def __init__(self) -> None:
        super().__init__(
            f"This is not a check-in of at most {MAX_EVENTS} events and {MAX_OPEN} open sessions."
        )


class CheckIns:
    """It takes one at a time, so its cache needs no lock."""

    def __init__(self) -> None:
        self._terms: dict[int, WorkspaceTerms] = {}

    def answer(self, credential: str, body: bytes) -> str:
        if (found := queries.connected(credential)) is None:
            raise Revoked
        machine, revision, stamp = found
        try:
            sent = CheckIn.model_validate(json.loads(body))
        except (ValueError, RecursionError):
            raise Unreadable from None
        terms = self._terms_at(machine.workspace_id, revision)
        machine.workspace, machine.user = terms.workspace, terms.row(User, machine.user_id)
        if why_barred(machine.user, machine.workspace):
            machine.user.refresh_from_db()  # A renewed confirmation leaves the revision as it was.
            require_admitted(machine.user, machine.workspace)
        machine.user.credentials_stamp = stamp  # It moves without the revision.
        return json.dumps(Visit(machine, terms, sent).answer())

    def _terms_at(self, workspace_id: int, writes: int) -> WorkspaceTerms:
        # The hour is in it for what no write announces: memories, and caps reset by a new month.
        revision = f"{writes}-{timezone.now():%Y%m%d%H}"
        terms = self._terms.get(workspace_id)
        if terms is None or terms.revision != revision:
            if terms is None and len(self._terms) >= MAX_CACHED_WORKSPACES:
                del self._terms[next(iter(self._terms))]
            terms = self._terms[workspace_id] = WorkspaceTerms(workspace_id, revision)
        return terms


@dataclass
class Visit:
    machine: Machine
    terms: WorkspaceTerms
    sent: CheckIn
    now: datetime = field(default_factory=timezone.now)

    @cached_property
    def secrets(self) -> tuple[str, ...]:
        return self.terms.secrets + own_secrets_to_mask(
            self.machine.workspace_id, self.machine.user
        )

    def answer(self) -> CheckedIn:
        events, delivered = _taken(self.sent.events)
        by_session: dict[str, list[Event]] = defaultdict(list)
        for event in events:
            by_session[event.session].append(event)
        to_tell = {event.session for event in events if isinstance(event, Started)}
        for key, its_events in by_session.items():
            if not self._store(key, its_events):
                to_tell.add(key)
        to_tell |= self._carry_on_with_open()
        self._mark_seen()

        reply = CheckedIn(delivered=delivered)
        if self.sent.revision != self.terms.revision:
            reply["policy"] = self.terms.policy_for(self.machine)
            to_tell.update(self.sent.open)
        if to_tell:
            runs = self._runs(to_tell)
            reply["sessions"] = {run.session_key: self.terms.standing_of(run) for run in runs}
        return reply

    @transaction.atomic
    def _store(self, key: str, events: list[Event]) -> bool:
        """False if the session has ended. The lock makes a repeat wait, and then find its mark."""
        if run := queries.session_locked(self.machine, key):
            run.workspace, run.person = self.machine.workspace, self.machine.user
            run.profile = self.terms.row(Profile, run.profile_id) if run.profile_id else None
        for event in events:
            if run is None:
                run = self._begin(event)
            elif not _is_new(event, run):
                continue
            with without_undoing_the_rest(f"Storing event {event.number} of {run}"):
                self._apply(event, run)
            run.last_event_number = event.number
            run.last_event_time = max(event.at, run.last_event_time or event.at)
        assert run
        queries.save_mark(run, self.now)
        return run.status == Status.RUNNING

    def _begin(self, first: Event) -> Run:
        self._lock_while_connected()
        if isinstance(first, Started):
            with without_undoing_the_rest(f"Starting a session on {self.machine}"):
                return sessions.session_start(self.machine, first, self._time_of(first))
        return sessions.session_without_start(self.machine, first.session, self._time_of(first))

    def _apply(self, event: Event, run: Run) -> None:
        match event:
            case Called():
                sessions.session_call(run, event, self._time_of(event), self.secrets)
            case Used():
                sessions.session_use(run, event.requests, self.terms.catalog, self._time_of(event))
            case Noted():
                sessions.session_note(run, event.text, self.secrets)
            case Moved():
                sessions.session_move(run, event.branch)
            case Ended():
                sessions.session_end(run, self._time_of(event))
            case Started():
                pass
            case _:
                sessions.session_note(run, UNREADABLE)

    def _carry_on_with_open(self) -> set[str]:
        """Returns those that the machine has open, but that were not running here."""
        stopped = queries.stopped_among(self.machine, self.sent.open)
        if stopped and any(run.can_carry_on for run in self._runs(stopped)):
            with transaction.atomic():
                self._lock_while_connected()
                for run in self._runs(stopped):
                    sessions.session_carry_on(run)
        return stopped

    def _mark_seen(self) -> None:
        """This is also what renews its credential."""
        machine, facts = self.machine, {}
        if self.sent.facts is not None:
            with suppress(ValueError):  # They are only shown, so bad ones must not stop events.
                facts = Facts.model_validate(self.sent.facts).model_dump()
        is_recent = machine.last_seen_at and self.now - machine.last_seen_at < SEEN_PRECISION
        if is_recent and all(getattr(machine, name) == value for name, value in facts.items()):
            return
        with transaction.atomic():
            lock_workspace(machine.workspace_id)
            Machine.objects.filter(pk=machine.pk).update(
                **facts, last_seen_at=self.now, expires_at=self.now + MACHINE_LIFETIME
            )
            going = machine.runs.filter(session_key__in=self.sent.open, status=Status.RUNNING)
            going.update(last_seen_at=self.now)

    def _lock_while_connected(self) -> None:
        """A machine that was revoked a moment ago must not get a live token."""
        lock_workspace(self.machine.workspace_id)
        if not Machine.objects.filter(pk=self.machine.pk, ended_at=None).exists():
            raise Revoked

    def _runs(self, keys: set[str]) -> QuerySet[Run]:
        return self.machine.runs.filter(session_key__in=keys).order_by()

    def _time_of(self, event: Event) -> datetime:
        """Only its age is taken from the machine, whose clock may be wrong."""
        age = min(max(self.sent.now - event.at, 0), MACHINE_LIFETIME.total_seconds())
        return self.now - timedelta(seconds=age)


def _taken(given: list[Any]) -> tuple[list[Event], int]:
    """As many events as can be stored quickly, and the last one's number. The rest come again.

    They are stored with the workspace locked, which holds up everyone's writes.
    """
    events: list[Event] = []
    keys = set()
    delivered = size = requests = prices = 0
    for each in given:
        if size >= MAX_BYTES_AT_ONCE or requests >= MAX_REQUESTS or prices >= MAX_PRICES_AT_ONCE:
            break
        if event := read_event(each):
            keys.add(event.session)
            if len(keys) > MAX_SESSIONS_AT_ONCE:
                break
            events.append(event)
            size += _size(each)
            if isinstance(event, Used):
                requests += len(event.requests)
                prices += len({request.model for request in event.requests})
        if isinstance(each, dict) and type(each.get("number")) is int:
            delivered = each["number"]
    return events, delivered


def _size(event: Any) -> int:
    try:
        return len(json.dumps(event))
    except RecursionError:
        return MAX_BYTES_AT_ONCE


def _is_new(event: Event, run: Run) -> bool:
    """A machine that has lost its outbox numbers afresh, but its clock goes on."""
    if run.last_event_number is None or run.last_event_time is None:
        return True
    return event.number > run.last_event_number or event.at > run.last_event_time
