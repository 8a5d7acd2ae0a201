"""Passing admitted requests to upstream servers, and recording what that shows of their health."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import datetime

from django.db import DatabaseError, connection, transaction
from django.utils import timezone

from agentsettings.common import vault
from agentsettings.common.errors import Conflict, Unavailable
from agentsettings.workspaces.access import begin_change
from capabilities.mcps import pinning
from capabilities.mcps.client.connection import Kept
from capabilities.mcps.client.offering import Offering
from capabilities.mcps.client.pool import Caller, Pool, run_owning
from capabilities.mcps.client.targets import Listener, Target, UpstreamError, target_of
from capabilities.mcps.wire import Json, RpcError
from capabilities.models import Health, McpServer
from capabilities.tools import Tool
from governor.gateway.database import Database, statement
from governor.gateway.models import SessionUse, UpstreamSession
from governor.runs.models import Run, Status

TIDY_SECONDS = 5.0

logger = logging.getLogger(__name__)


class Forwarder:
    pool: Pool
    """It exists while the forwarder is `running`."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._answered: dict[int, datetime] = {}
        """When each server last answered a call, since the last tidying."""
        self._failed: set[int] = set()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self.pool = Pool(SharedRecords(self.database))
        tidying = asyncio.create_task(self._tidy_forever())
        try:
            yield
        finally:
            tidying.cancel()
            await self.pool.close()

    async def request(
        self, target: Target, run: Run, tool: Tool, method: str, params: Json, listener: Listener
    ) -> Json:
        """Raises `RpcError` if the server answers with one, and otherwise `UpstreamError`."""
        server_id = target.server_id
        try:
            result = await self.pool.request(target, _caller(run), tool, method, params, listener)
        except RpcError:
            self._answered[server_id] = timezone.now()
            raise
        except UpstreamError as error:
            if error.health != Health.HEALTHY:
                self._answered.pop(server_id, None)
                self._failed.add(server_id)
                with suppress(Unavailable):
                    await self.database(pinning.record_health, server_id, error.health, str(error))
            raise
        now = self._answered[server_id] = timezone.now()
        if server_id in self._failed:  # Other answers are recorded in the background.
            self._failed.remove(server_id)
            with suppress(Unavailable):
                await self.database(_record_answers, {server_id: now})
        return result

    async def own_list(self, server_id: int, run: Run, method: str, key: str) -> list[Json] | None:
        """Every page of a list, from the session that the run has open here. Else None."""
        return await self.pool.own_list(server_id, _caller(run), method)

    async def subscribe(
        self,
        target: Target,
        run: Run,
        uri: str,
        subscriber: str,
        on_update: Callable[[], Awaitable[None]],
    ) -> None:
        """Lasts until `unsubscribe`, or the run's end. Raises as `request` does."""
        await self.pool.subscribe(target, _caller(run), uri, subscriber, on_update)

    async def unsubscribe(self, server_id: int, run: Run, uri: str, subscriber: str) -> None:
        self.pool.unsubscribe(server_id, _caller(run), uri, subscriber)

    async def _tidy_forever(self) -> None:
        while True:
            await asyncio.sleep(TIDY_SECONDS)
            answered, self._answered = self._answered, {}
            try:
                if answered:
                    await self.database(_record_answers, answered)
                if pooled := self.pool.server_ids:
                    await self.pool.tidy(unwanted=await self.database(_no_longer_enabled, pooled))
                for target, kept in await self.database(take_ended_sessions):
                    self.pool.end_session(target, kept)
            except Unavailable:
                pass  # It has been logged, and the next turn tries again.
            except DatabaseError:
                logger.exception("Could not tidy the sessions with MCP servers")


def _caller(run: Run) -> Caller:
    return Caller(run.pk, run.person_id)


def _record_answers(answered: dict[int, datetime]) -> None:
    """A server that has answered since its last failed check is healthy again."""
    ailing = McpServer.objects.filter(pk__in=answered).exclude(health=Health.HEALTHY)
    for server_id, checked_at in ailing.values_list("pk", "checked_at"):
        if checked_at and checked_at < answered[server_id]:
            pinning.record_health(server_id, Health.HEALTHY)


def _no_longer_enabled(server_ids: list[int]) -> set[int]:
    enabled = McpServer.objects.filter(pk__in=server_ids, enabled=True)
    return set(server_ids) - set(enabled.values_list("pk", flat=True))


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

    def __init__(self, database: Database) -> None:
        self.database = database

    async def record_offering(self, target: Target, offering: Offering) -> None:
        with suppress(Unavailable):  # The pins are still checked, and the next listing records it.
            await self.database(_record_offering, target, offering)

    async def find_session(self, target: Target, owner: str) -> Kept | None:
        rows = UpstreamSession.objects.filter(server_id=target.server_id, owner=owner)
        return await self.database(lambda: _opened(rows.first(), target))

    async def keep_session(self, target: Target, owner: str, ours: Kept, lost: Kept | None) -> Kept:
        return await self.database.write(_keep, target, owner, ours, lost)

    async def arrive(self, server_id: int, run_id: int, identity: str) -> bool:
        return await self.database.write(_arrive, server_id, run_id, identity)

    async def mark_told(self, server_id: int, run_id: int) -> None:
        uses = SessionUse.objects.filter(server_id=server_id, run_id=run_id)
        await self.database.write(lambda: uses.update(lost_state=False))

    async def ended_among(self, run_ids: set[int]) -> set[int]:
        running = Run.objects.filter(pk__in=run_ids, status=Status.RUNNING)
        return await self.database(lambda: run_ids - set(running.values_list("pk", flat=True)))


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
    targets = {}
    for server in enabled.filter(pk__in={row.server_id for row in rows}):
        with suppress(UpstreamError):
            targets[server.pk] = target_of(server)
    return [
        (target, session)
        for row in rows
        if (target := targets.get(row.server_id)) and (session := _opened(row, target))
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


def _arrive(server_id: int, run_id: int, identity: str) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(LAST_USE, [server_id, run_id])
        last = cursor.fetchone()
    if last and last[0] == identity:
        return bool(last[1])
    use, is_new = SessionUse.objects.get_or_create(
        server_id=server_id, run_id=run_id, defaults={"identity": identity}
    )
    if is_new or use.identity == identity:
        return use.lost_state
    SessionUse.objects.filter(pk=use.pk).update(identity=identity, lost_state=True)
    return True
