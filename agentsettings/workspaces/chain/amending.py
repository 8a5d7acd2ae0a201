"""Changing an event after it was written, as when a held call is approved or a call fails.

Once the event is sealed, the change is logged as an event of its own, which is signed. So a call
can wait for days without holding up the chain, and nobody else can pass an edit off as ours.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from agentsettings.workspaces import audit
from agentsettings.workspaces.chain.signing import COLUMNS, Broken, Key, Row, digest
from agentsettings.workspaces.models import AuditChain, AuditEvent


@transaction.atomic(savepoint=False)
def amend(events: QuerySet[AuditEvent], **values: Any) -> None:
    """Like `update`, for events of one workspace. Nothing else may change a committed event."""
    found = events.select_for_update().order_by("id").values(*COLUMNS)
    if not (before := {event["id"]: event for event in found}):
        return
    changed = AuditEvent.objects.filter(id__in=before)
    changed.update(**values)
    # Read after the update: if the log is closed later than this, the sealer waits for our commit.
    chains = AuditChain.objects.filter(workspace_id=before[min(before)]["workspace_id"])
    if chain := chains.filter(closed_through__gte=min(before)).first():
        for after in changed.filter(id__lte=chain.closed_through).values(*COLUMNS):
            _log(chain, before[after["id"]], after)


def is_accounted_for(key: Key, sealed: bytes, now: bytes, amendments: Iterable[Any]) -> bool:
    """Whether our own amendments, given by their details in order, lead to the event as it is."""
    state = sealed.hex()
    for detail in amendments:
        match detail:
            # One that does not start from here was made just before the seal, which includes it.
            case {"digests": [old, new], "signature": signature} if old == state:
                if signature == key.for_amendment([old, new]):
                    state = new
    return state == now.hex()


def _log(chain: AuditChain, before: Row, after: Row) -> None:
    if not (detail := audit.changes(_flat(before), _flat(after))):
        return
    detail["digests"] = [digest(before).hex(), digest(after).hex()]
    with suppress(Broken):  # Verifying reports that, and the call must not fail for it.
        detail["signature"] = Key(chain).for_amendment(detail["digests"])
    same = {name: after[name] for name in ("workspace_id", "target", "run_id", "profile_id")}
    action = audit.WorkspaceAction.EVENT_AMENDED.value
    AuditEvent.objects.create(
        actor="system", action=action, amends=after["id"], detail=detail, **same
    )


def _flat(event: Row) -> Row:
    columns = {name: value for name, value in event.items() if name != "detail"}
    return columns | {f"detail.{name}": value for name, value in event["detail"].items()}
