"""Long work, done in bursts so that tool calls go on meanwhile.

SQLite has one write lock and no queue for it: a waiter sleeps and tries again, so a writer that
starts its next transaction at once keeps the lock for good. On any database, a busy thread also
takes the interpreter from the gateway.
"""

from collections.abc import Iterable, Iterator
from time import monotonic, sleep
from typing import TypeVar

from django.db import connection
from django.db.models import Max

from agentsettings.workspaces.models import AuditEvent

T = TypeVar("T")

BURST_SECONDS = 0.1
# Rests, as multiples of the burst before them. The short one outlasts a waiter's sleep.
SHORT_REST, LONG_REST = 0.3, 4.0
LONGEST_REST_SECONDS = 1.0


def giving_way(steps: Iterable[T]) -> Iterator[T]:
    """For a loop whose steps each commit. It takes a fifth of the time while others are busy."""
    if connection.in_atomic_block:  # Resting would only keep the lock for longer.
        yield from steps
        return
    began, rest = monotonic(), SHORT_REST
    for step in steps:
        yield step
        if (worked := monotonic() - began) >= BURST_SECONDS:
            before = _newest_event()
            sleep(min(worked * rest, LONGEST_REST_SECONDS))
            rest = SHORT_REST if _newest_event() == before else LONG_REST
            began = monotonic()


def _newest_event() -> int | None:
    """Every tool call is logged, so this shows activity in any workspace and on any node."""
    newest: int | None = AuditEvent.objects.aggregate(newest=Max("pk"))["newest"]
    return newest
