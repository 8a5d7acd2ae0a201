"""What workers share about upstream servers: what each offers, and each run's session with it."""

import json
from contextlib import AbstractContextManager, suppress
from functools import cache

from django.db import connection, transaction

from agentsettings.common import vault
from agentsettings.common.errors import Conflict, Unavailable
from agentsettings.workspaces.access import begin_change
from capabilities.mcps import pinning
from capabilities.mcps.client.connection import Kept
from capabilities.mcps.client.offering import Offering
from capabilities.mcps.client.sessions import run_owning
from capabilities.mcps.client.targets import Target, UpstreamError
from capabilities.mcps.resolving import target_of
from capabilities.mcps.wire import Json
from capabilities.models import Health, McpServer
from governor.gateway.database import Database, statement
from governor.gateway.models import SessionUse, UpstreamSession
from governor.gateway.transport.mailbox import Mailbox, Reader
from governor.runs.models import Run, Status

SWEPT_AT_ONCE = 500
LAST_USE = statement(
    """
    SELECT {use.identity}, {use.lost_state} FROM {use.table}
    WHERE {use.server_id} = %s AND {use.run_id} = %s
    """,
    use=SessionUse,
)


class SharedRecords:
    """The pool's `Records`, in the database."""

    def __init__(self, database: Database, mailbox: Mailbox) -> None:
        self.database, self.mailbox = database, mailbox

    async def record_offering(self, target: Target, offering: Offering) -> None:
        with suppress(Unavailable):  # The pins are still checked, and the next listing records it.
            await self.database(_record_offering, target, offering)

    async def find_session(self, target: Target, owner: str) -> Kept | None:
        rows = UpstreamSession.objects.filter(server_id=target.server_id, owner=owner)
        return await self.database(lambda: _opened(rows.first(), target))

    async def keep_session(self, target: Target, owner: str, ours: Kept, lost: Kept | None) -> Kept:
        return await self.database.write(_keep, target, owner, ours, lost)

    async def arrive(self, server_id: int, run_id: int, identity: str) -> bool:
        last = await self.database(_last_use, server_id, run_id)
        if last and last[0] == identity:
            return bool(last[1])
        return await self.database.write(_move, server_id, run_id, identity)

    async def mark_told(self, server_id: int, run_id: int) -> None:
        uses = SessionUse.objects.filter(server_id=server_id, run_id=run_id)
        await self.database.write(lambda: uses.update(lost_state=False))

    async def ended_among(self, run_ids: set[int]) -> set[int]:
        running = Run.objects.filter(pk__in=run_ids, status=Status.RUNNING)
        return await self.database(lambda: run_ids - set(running.values_list("pk", flat=True)))

    async def pass_on(self, run_id: int, topic: str, message: Json) -> None:
        with suppress(Unavailable):
            await self.mailbox.post(run_id, f"upstream {topic}", message)

    def hearing(self, run_id: int, topic: str, reader: Reader) -> AbstractContextManager[None]:
        return self.mailbox.reading(run_id, f"upstream {topic}", reader)


def take_ended_sessions() -> list[tuple[Target, Kept]]:
    """Deletes the records that are no longer needed. Returns the sessions that this must end."""
    running = Run.objects.filter(status=Status.RUNNING).values("pk")
    enabled = McpServer.objects.filter(enabled=True)
    kept = UpstreamSession.objects.all()
    for over in (
        SessionUse.objects.exclude(run_id__in=running),
        kept.exclude(server_id__in=enabled.values("pk")),
    ):
        if over.exists():  # A read takes no lock.
            over.delete()
    ended = kept.exclude(run_id=None).exclude(run_id__in=running)
    if not ended.exists():
        return []
    with transaction.atomic():
        rows = list(ended.select_for_update()[:SWEPT_AT_ONCE])
        kept.filter(pk__in=[row.pk for row in rows]).delete()
    servers = enabled.in_bulk({row.server_id for row in rows})
    runs = Run.objects.filter(pk__in={row.run_id for row in rows})
    people: dict[int | None, int | None] = dict(runs.values_list("pk", "person"))

    @cache
    def target_for(server_id: int, person_id: int | None) -> Target | None:
        with suppress(UpstreamError):
            return target_of(servers[server_id], person_id) if server_id in servers else None
        return None

    return [
        (target, session)
        for row in rows
        if (target := target_for(row.server_id, people.get(row.run_id)))
        and (session := _opened(row, target))
    ]


def _record_offering(target: Target, offering: Offering) -> None:
    server = McpServer.objects.filter(pk=target.server_id).first()
    with suppress(UpstreamError):
        if server is None or target_of(server) != target:
            return
        if pinning.differs_from_record(server, offering):
            with transaction.atomic():
                begin_change(server.workspace_id)
                pinning.record_discovery(server, offering)
        elif server.health != Health.HEALTHY:
            pinning.record_health(server.pk, Health.HEALTHY)


@transaction.atomic
def _keep(target: Target, owner: str, ours: Kept, lost: Kept | None) -> Kept:
    sealed = vault.encrypt(json.dumps([target.fingerprint, ours]))
    row, is_new = UpstreamSession.objects.select_for_update().get_or_create(
        server_id=target.server_id,
        owner=owner,
        defaults={"run_id": run_owning(owner), "sealed": sealed},
    )
    if is_new:
        return ours
    if (stands := _opened(row, target)) and stands != lost:
        return stands
    row.sealed = sealed
    row.save(update_fields=["sealed"])
    return ours


def _opened(row: UpstreamSession | None, target: Target) -> Kept | None:
    """None if it was opened under other settings, or sealed with a key that has been retired."""
    with suppress(Conflict):
        fingerprint, kept = json.loads(vault.decrypt(row.sealed)) if row else (None, None)
        return kept if fingerprint == target.fingerprint else None
    return None


def _last_use(server_id: int, run_id: int) -> tuple[str, bool] | None:
    with connection.cursor() as cursor:
        cursor.execute(LAST_USE, [server_id, run_id])
        last: tuple[str, bool] | None = cursor.fetchone()
    return last


def _move(server_id: int, run_id: int, identity: str) -> bool:
    use, is_new = SessionUse.objects.get_or_create(
        server_id=server_id, run_id=run_id, defaults={"identity": identity}
    )
    if is_new or use.identity == identity:
        return use.lost_state
    SessionUse.objects.filter(pk=use.pk).update(identity=identity, lost_state=True)
    return True
