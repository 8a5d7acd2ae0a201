"""Deleting expired events, and signing for it, so that no other deletion can pass as retention."""

from contextlib import suppress
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from agentsettings.workspaces.chain.sealing import save_signed
from agentsettings.workspaces.chain.signing import ENTRY, Broken, trusted_key
from agentsettings.workspaces.models import (
    AuditChain,
    AuditEvent,
    AuditSeal,
    AuditStream,
    Workspace,
)
from agentsettings.workspaces.pacing import giving_way

DELETE_BATCH = 5000
SEALS_AT_ONCE = 500


def sign_limit(workspace: Workspace) -> None:
    """Only a limit that was set through the service deletes anything. Call it in a transaction."""
    if chain := AuditChain.objects.select_for_update().filter(workspace=workspace).first():
        with suppress(Broken):
            key = trusted_key(chain)
            chain.retention_days = workspace.audit_retention_days
            save_signed(chain, key)


def delete_expired_events() -> None:
    """One batch for each workspace, so that a backlog never keeps tool calls waiting."""
    for chain in giving_way(AuditChain.objects.filter(retention_days__gt=0)):
        with suppress(Broken):
            if last := _last_to_expire(chain):
                _expire(chain, last)


def _last_to_expire(chain: AuditChain) -> AuditSeal | None:
    """Events wait for the workspace's stream, however long it takes."""
    key = trusted_key(chain)
    cutoff = timezone.now() - timedelta(days=chain.retention_days or 0)
    seals = AuditSeal.objects.filter(workspace=chain.workspace_id, number__gt=chain.expired_number)
    if stream := AuditStream.objects.filter(workspace=chain.workspace_id).first():
        seals = seals.filter(last_id__lte=stream.sent_through)
    last, count = None, 0
    for seal in seals[:SEALS_AT_ONCE].iterator(20):
        if seal.signature != key.for_seal(seal):
            continue
        count += len(seal.entries) // ENTRY.size
        if seal.newest_at >= cutoff or (last and count > DELETE_BATCH):
            break
        last = seal
    return last


@transaction.atomic
def _expire(as_read: AuditChain, last: AuditSeal) -> None:
    unchanged = AuditChain.objects.filter(pk=as_read.pk, signature=as_read.signature)
    if chain := unchanged.select_for_update().first():
        key, ours = trusted_key(chain), {"workspace": chain.workspace_id}
        AuditEvent.objects.filter(id__lte=last.last_id, **ours).delete()
        AuditSeal.objects.filter(number__lte=last.number, **ours).delete()
        chain.expired_number, chain.expired_through = last.number, last.last_id
        save_signed(chain, key)
