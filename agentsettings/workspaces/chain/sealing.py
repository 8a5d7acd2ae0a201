"""The sweep seals new events in batches, so writing an event costs nothing more."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, groupby
from time import sleep

from django.db import connection, transaction
from django.db.models import F, OuterRef, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from agentsettings.common.errors import Conflict, NotFound
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, lock_workspace, writing
from agentsettings.workspaces.chain import signing
from agentsettings.workspaces.chain.signing import COLUMNS, ENTRY, Broken, Key, Row, trusted_key
from agentsettings.workspaces.models import AuditChain, AuditEvent, AuditSeal, Workspace
from agentsettings.workspaces.pacing import giving_way

EVENTS_AT_ONCE = 1000
STEPS_PER_SWEEP = 25
PAUSES = (0.01, 0.05, 0.2, 0.5, 1.0)
WRITERS = """
    SELECT virtualtransaction FROM pg_locks
    WHERE relation = %s::regclass AND mode = 'RowExclusiveLock' AND pid <> pg_backend_pid()
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""

logger = logging.getLogger(__name__)


def seal_new_events() -> None:
    """Closes each log at its newest event, waits for those who are still writing, and seals."""
    newest = AuditEvent.objects.filter(workspace=OuterRef("pk")).order_by("-id").values("id")[:1]
    behind = Workspace.objects.annotate(newest=Subquery(newest)).filter(
        newest__gt=Coalesce(F("chain__sealed_through"), 0)
    )
    ends = dict(behind.values_list("pk", "newest"))
    for workspace_id, end in giving_way(ends.items()):
        _close(workspace_id, end)
    if ends and _writers_have_finished():
        for _ in giving_way(_seal_in_steps(ends)):
            pass


def chain_restart(actor: Actor) -> None:
    """For after tampering or a lost key. The log is sealed again as it now stands."""
    workspace = actor.workspace
    with writing(actor, Right.OWN, changes_access=False):
        old = AuditChain.objects.select_for_update().filter(workspace=workspace).first()
        if old is None:
            raise Conflict("Nothing has been sealed yet.")
        detail = {"head": f"{old.last_number}:{old.last_signature}", "began_at": old.began_at}
        audit.record(actor, audit.WorkspaceAction.CHAIN_RESTARTED, workspace, detail)
        AuditSeal.objects.filter(workspace=workspace).delete()
        old.delete()
        _begin(workspace.pk, closed_through=old.closed_through)


def save_signed(chain: AuditChain, key: Key) -> None:
    """The chain must have been locked when it was read."""
    chain.signature = key.for_chain(chain)
    chain.save()


def _close(workspace_id: int, end: int) -> None:
    """From here on, `amend` logs a change to any event up to this one."""
    chain = AuditChain.objects.filter(workspace_id=workspace_id)
    if not chain.exists():
        with suppress(NotFound), transaction.atomic():
            lock_workspace(workspace_id)
            if not chain.exists():
                _begin(workspace_id, closed_through=0)
    chain.filter(closed_through__lt=end).update(closed_through=end)


def _begin(workspace_id: int, *, closed_through: int) -> None:
    chain = AuditChain(
        workspace_id=workspace_id,
        ciphertext=signing.new_ciphertext(workspace_id),
        closed_through=closed_through,
        retention_days=Workspace.objects.get(pk=workspace_id).audit_retention_days,
    )
    save_signed(chain, Key(chain))


def _writers_have_finished() -> bool:
    """PostgreSQL can commit a lower id after a higher one. SQLite has one writer at a time.

    A transaction locks the table before it draws an id or changes a row, so once those that hold
    the lock now have ended, nothing that is closed can still appear or change unlogged.
    """
    if connection.vendor != "postgresql":
        return True
    waiting_for = _writers()
    for pause in PAUSES:
        if waiting_for:
            sleep(pause)
            waiting_for &= _writers()
    return not waiting_for


def _writers() -> set[str]:
    with connection.cursor() as cursor:
        cursor.execute(WRITERS, [AuditEvent._meta.db_table])
        return {name for (name,) in cursor.fetchall()}


def _seal_in_steps(ends: dict[int, int]) -> Iterator[None]:
    """Every workspace gets a step. Those with a backlog then share a bounded number more."""
    queue = list(ends)
    for _ in range(len(queue) + STEPS_PER_SWEEP):
        if not queue:
            return
        workspace_id = queue.pop(0)
        try:
            if _seal_some(workspace_id, ends[workspace_id]):
                queue.append(workspace_id)
        except Broken as error:
            logger.error("The audit log of workspace %d is not sealed: %s", workspace_id, error)
        yield


def _seal_some(workspace_id: int, end: int) -> bool:
    """Whether there may be more. The events are read and hashed with no lock held."""
    chains = AuditChain.objects.filter(workspace_id=workspace_id)
    if (chain := chains.first()) is None:
        return False
    key, as_read = trusted_key(chain), chain.signature
    log = AuditEvent.objects.filter(workspace_id=workspace_id).order_by("id")
    unsealed = log.filter(id__gt=chain.sealed_through, id__lte=end)
    if not (events := list(unsealed.values(*COLUMNS)[:EVENTS_AT_ONCE])):
        return False
    seals = list(_extend(chain, key, events))
    with transaction.atomic():
        is_ours = chains.filter(signature=as_read).update(
            last_number=chain.last_number,
            last_signature=chain.last_signature,
            sealed_through=chain.sealed_through,
            newest_at=chain.newest_at,
            signature=key.for_chain(chain),
        )
        if is_ours:  # Or another node has sealed them.
            # A seal that someone planted keeps its number, for verifying to find.
            AuditSeal.objects.bulk_create(seals, ignore_conflicts=True)
    return bool(is_ours) and len(events) == EVENTS_AT_ONCE


def _extend(chain: AuditChain, key: Key, events: list[Row]) -> Iterator[AuditSeal]:
    """A seal for each day, since retention deletes a seal's events together."""
    now = timezone.now()
    stored = [min(event["arrived_at"] or event["created_at"], now) for event in events]
    stored[0] = max(stored[0], chain.newest_at or stored[0])
    dated = zip(accumulate(stored, max), events, strict=True)
    for _, pairs in groupby(dated, lambda pair: pair[0].date()):
        times, batch = zip(*pairs, strict=True)
        seal = AuditSeal(
            workspace_id=chain.workspace_id,
            number=chain.last_number + 1,
            previous=chain.last_signature,
            after_id=chain.sealed_through,
            last_id=batch[-1]["id"],
            entries=b"".join(ENTRY.pack(event["id"], signing.digest(event)) for event in batch),
            newest_at=times[-1],
            sealed_at=now,
        )
        seal.signature = key.for_seal(seal)
        chain.last_number, chain.last_signature = seal.number, seal.signature
        chain.sealed_through, chain.newest_at = seal.last_id, seal.newest_at
        yield seal
