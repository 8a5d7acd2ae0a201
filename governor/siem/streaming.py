"""Sending sealed events in order. The log itself is the queue, so an outage loses nothing."""

import json
import random
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice, repeat
from time import monotonic
from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone
from django_tasks import task

from agentsettings.workspaces import audit
from agentsettings.workspaces.audit_search import with_places
from agentsettings.workspaces.models import AuditEvent, AuditStream, Workspace
from agentsettings.workspaces.pacing import giving_way
from governor.inbox.notifications.delivery import notify
from governor.siem import records
from governor.siem.receiver import Receipt, Receiver, Undelivered

EVENTS_AT_ONCE, BYTES_AT_ONCE = 1000, 1_000_000
# The worker also sends notifications, so a backlog takes turns with them.
TURN_SECONDS = 3
LEASE = timedelta(minutes=2)
FIRST_WAIT, LONGEST_WAIT, LONGEST_RETRY_AFTER = 10, 300, 3600
RETRYABLE, TOO_LARGE = {None, 429, 502, 503, 504}, 413
FAILURES_BEFORE_NOTICE = 5


class StreamAction(audit.Action):
    SET = "audit_stream.set", "set the audit stream to"
    TESTED = "audit_stream.tested", "sent a test to"
    REMOVED = "audit_stream.removed", "stopped the audit stream to"
    REJECTED = "audit_stream.rejected", "had events dropped by"


def enqueue_due() -> None:
    behind = AuditStream.objects.filter(sent_through__lt=F("workspace__chain__sealed_through"))
    for pk in giving_way(behind.filter(due_at__lte=timezone.now()).values_list("pk", flat=True)):
        send_events.enqueue(pk)


@task(priority=-1)
def send_events(stream_id: int) -> None:
    """One sender at a time holds the lease. If it is killed, another repeats its last request."""
    streams, lease = AuditStream.objects.filter(pk=stream_id), timezone.now() + LEASE
    if not streams.filter(due_at__lte=timezone.now()).update(due_at=lease):
        return
    if stream := streams.filter(due_at=lease).select_related("workspace__chain").first():
        try:
            has_more = _take_a_turn(stream)
        except Undelivered as error:
            _back_off(stream, error)
        else:
            if _save(stream, due_at=timezone.now()) and has_more:
                send_events.enqueue(stream_id)


def _take_a_turn(stream: AuditStream) -> bool:
    """Whether events are still waiting."""
    receiver, most, ends = Receiver.of(stream), EVENTS_AT_ONCE, monotonic() + TURN_SECONDS
    for _ in giving_way(repeat(None)):
        events, batch = _next_batch(stream, most)
        if not events:
            break
        try:
            receipt = receiver.send(records.request_of(stream.workspace, batch))
        except Undelivered as error:
            if error.status != TOO_LARGE or not most:
                raise
            most = len(events) // 2
            continue
        most = most or 1
        if not _note_delivery(stream, events, receipt, len(batch)):
            break
        if monotonic() > ends:
            return True
    return False


def _next_batch(stream: AuditStream, most: int) -> tuple[list[AuditEvent], list[records.Record]]:
    """It ends with the newest seal that it completes. If `most` is 0: one event, with no detail."""
    workspace, after = stream.workspace, stream.sent_through
    sealed = workspace.audit_events.filter(id__gt=after, id__lte=workspace.chain.sealed_through)
    events, batch, size = [], [], 0
    for event in _with_places(workspace, sealed.order_by("id")[: most or 1]):
        events.append(event)
        batch.append(records.of_event(event, with_detail=bool(most)))
        if (size := size + len(json.dumps(batch[-1]))) >= BYTES_AT_ONCE:
            break
    if events:
        seals = workspace.seals.filter(last_id__gt=after, last_id__lte=events[-1].pk)
        batch += map(records.of_seal, seals.order_by("-last_id")[:1])
    return events, batch


def _with_places(workspace: Workspace, events: QuerySet[AuditEvent]) -> Iterator[AuditEvent]:
    """A few at a time, since large events fill a request early."""
    rows = events.iterator(100)
    while some := list(islice(rows, 100)):
        yield from with_places(workspace, some)


@transaction.atomic
def _note_delivery(
    stream: AuditStream, events: list[AuditEvent], receipt: Receipt, sent: int
) -> bool:
    now, first, last = timezone.now(), events[0].pk, events[-1].pk
    values = {"sent_through": last, "last_sent_at": now, "failures": 0, "due_at": now + LEASE}
    if dropped := min(receipt.rejected, sent):
        error = f"The receiver dropped {dropped} of the records for events {first} to {last}."
        values |= _error(f"{error} {receipt.message}") | {"rejected": stream.rejected + dropped}
    if not _save(stream, **values):
        return False
    # A note about notes would go round for ever, if the receiver drops everything.
    if dropped and any(event.action != StreamAction.REJECTED for event in events):
        detail = {"first": first, "last": last, "dropped": dropped, "message": receipt.message}
        audit.record_in(stream.workspace, "system", StreamAction.REJECTED, stream.endpoint, detail)
    return True


def _back_off(stream: AuditStream, error: Undelivered) -> None:
    """The protocol would drop what is refused for good. We keep it, and try it less often."""
    wait = FIRST_WAIT * 2 ** min(stream.failures, 10) if error.status in RETRYABLE else LONGEST_WAIT
    seconds = min(wait, LONGEST_WAIT) * random.uniform(0.8, 1)
    seconds = max(seconds, min(error.retry_after, LONGEST_RETRY_AFTER))
    due_at, failures = timezone.now() + timedelta(seconds=seconds), stream.failures + 1
    is_ours = _save(stream, due_at=due_at, failures=failures, **_error(str(error)))
    if is_ours and failures == FAILURES_BEFORE_NOTICE:
        workspace = stream.workspace
        body = f"Events of {workspace} are kept until they can be delivered."
        notify(workspace.pk, "The audit stream is failing", body, workspace.url("audit_handover"))


def _error(message: str) -> dict[str, str | datetime]:
    return {"last_error": message.strip(), "last_error_at": timezone.now()}


def _save(stream: AuditStream, **values: Any) -> bool:
    """False if the lease has passed to another sender, or an owner has changed the stream."""
    is_ours = AuditStream.objects.filter(pk=stream.pk, due_at=stream.due_at).update(**values)
    audit.assign(stream, values)
    return bool(is_ours)
