"""Setting up a workspace's stream. Only an owner may, since it carries what only owners see."""

from dataclasses import replace
from typing import Literal

from django.core.exceptions import ValidationError
from django.utils import timezone

from agentsettings.common.errors import Conflict
from agentsettings.common.validation import require_storable
from agentsettings.web.connections import stepping_aside
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.models import AuditStream
from capabilities.mcps.client import addresses
from governor.siem import records
from governor.siem.receiver import Receiver, Undelivered
from governor.siem.streaming import StreamAction

Start = Literal["resume", "now", "oldest"]

IS_PRIVATE = "the receiver's address is private, loopback or link-local"


def find_stream(actor: Actor) -> AuditStream | None:
    actor.require(Right.MANAGE)
    return AuditStream.objects.filter(workspace=actor.workspace).first()


def get_stream(actor: Actor) -> AuditStream:
    if stream := find_stream(actor):
        return stream
    raise Conflict("This workspace has no audit stream.")


def stream_set(
    actor: Actor, *, url: str, headers: dict[str, str], start: Start = "resume"
) -> AuditStream:
    """Replaces the URL and the headers together. A new stream that is to `resume` starts now."""
    actor.require(Right.OWN)
    require_storable({"url": url, "headers": headers})
    receiver = _placed(actor, Receiver.checked(url, headers))
    with writing(actor, Right.OWN, changes_access=False):
        old = AuditStream.objects.select_for_update().filter(workspace=actor.workspace).first()
        stream = old or AuditStream(workspace=actor.workspace, sent_through=_newest_event(actor))
        starts = {"resume": stream.sent_through, "now": _newest_event(actor), "oldest": 0}
        before = _described(old) if old else {}
        stream.endpoint, stream.sent_through = receiver.shown_url, starts[start]
        stream.header_names, stream.ciphertext = sorted(receiver.headers), receiver.encrypted()
        stream.host_trusted, stream.due_at = receiver.host_trusted, timezone.now()
        stream.failures, stream.last_error, stream.last_error_at = 0, "", None
        stream.save()
        detail = audit.changes(before, _described(stream))
        audit.record(actor, StreamAction.SET, stream.endpoint, detail)
    return stream


def stream_test(actor: Actor) -> None:
    """Sends one record at once. If it arrives, a stream that was backing off tries again soon."""
    actor.require(Right.OWN)
    stream = get_stream(actor)
    audit.record(actor, StreamAction.TESTED, stream.endpoint)
    request = records.request_of(actor.workspace, [records.of_test(actor.user.email)])
    try:
        with stepping_aside():
            receipt = Receiver.of(stream).send(request)
    except Undelivered as error:
        raise Conflict(f"The test did not arrive. {error}") from None
    if receipt.rejected:
        raise Conflict(f"The receiver dropped the test. {receipt.message}".strip())
    AuditStream.objects.filter(pk=stream.pk, failures__gt=0).update(due_at=timezone.now())


def stream_remove(actor: Actor) -> None:
    with writing(actor, Right.OWN, changes_access=False):
        stream = get_stream(actor)
        detail = {"sent_through": stream.sent_through}
        audit.record(actor, StreamAction.REMOVED, stream.endpoint, detail)
        stream.delete()


def _placed(actor: Actor, receiver: Receiver) -> Receiver:
    try:
        with stepping_aside():
            receiver.public_address()
    except Undelivered as error:
        raise ValidationError({"url": str(error)}) from None
    except addresses.Private:
        actor.require_host_trust(IS_PRIVATE)
        return replace(receiver, host_trusted=True)
    if receiver.url.scheme != "https":
        raise ValidationError({"url": "Use https. Only a private address may take plain http."})
    return receiver


def _newest_event(actor: Actor) -> int:
    return actor.workspace.audit_events.values_list("id", flat=True).first() or 0


def _described(stream: AuditStream) -> dict[str, object]:
    return {name: getattr(stream, name) for name in ("endpoint", "header_names", "sent_through")}
