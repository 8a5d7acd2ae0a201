"""Passing admitted requests to upstream servers, and recording what that shows of their health."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import datetime

from django.db import DatabaseError
from django.utils import timezone

from agentsettings.common.errors import Unavailable
from agentsettings.workspaces.models import User
from capabilities.mcps import pinning
from capabilities.mcps.client.masking import ResultMasks
from capabilities.mcps.client.pool import Caller, Pool
from capabilities.mcps.client.targets import Listener, Target, UpstreamError
from capabilities.mcps.resolving import target_of
from capabilities.mcps.wire import Json, RpcError
from capabilities.models import Health, McpServer
from capabilities.tools import Tool
from governor.gateway import results
from governor.gateway.database import Database
from governor.gateway.transport.mailbox import Mailbox
from governor.gateway.upstreams import SharedRecords, take_ended_sessions
from governor.runs.models import Run

TIDY_SECONDS = 5.0

logger = logging.getLogger(__name__)


class MaskedListener:
    """Passes a server's progress and logs on to the client without their credentials."""

    def __init__(self, client: Listener, masks: ResultMasks) -> None:
        self._client, self._masks = client, masks
        self.wants_progress, self.log_level = client.wants_progress, client.log_level

    @property
    def is_on_its_way(self) -> bool:
        return self._client.is_on_its_way

    @is_on_its_way.setter
    def is_on_its_way(self, value: bool) -> None:
        self._client.is_on_its_way = value

    async def notify(self, method: str, params: Json) -> None:
        await self._client.notify(method, await results.masked(params, self._masks))

    async def elicit(self, params: Json, key: str = "question") -> Json:
        """Not masked: a question is for the person, and a sign-in link must stay whole."""
        return await self._client.elicit(params, key)


class Forwarder:
    pool: Pool
    """It exists while the forwarder is `running`."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._answered: dict[int, datetime] = {}
        """When each server last answered a call, since the last tidying."""
        self._failed: set[int] = set()
        """The servers whose last request here failed."""
        self._checked: set[tuple[object, ...]] = set()
        """Each target that was found current, with its revision and its person's stamp then."""

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        mailbox = Mailbox(self.database)
        self.pool = Pool(SharedRecords(self.database, mailbox))
        tidying = asyncio.create_task(self._tidy_forever())
        try:
            async with mailbox.running():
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

    async def own_list(self, target: Target, run: Run, method: str) -> list[Json] | None:
        """Every page of a list, if it may be the run's or its person's own. Else None."""
        return await self.pool.own_list(target, _caller(run), method)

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
                if pooled := self.pool.targets:
                    await self.pool.tidy(unwanted=await self.database(self._outdated, pooled))
                for target, kept in await self.database(take_ended_sessions):
                    self.pool.end_session(target, kept)
            except Unavailable:
                pass  # It has been logged, and the next turn tries again.
            except DatabaseError:
                logger.exception("Could not tidy the sessions with MCP servers")

    def _outdated(self, targets: list[Target]) -> list[Target]:
        """Those whose server has been disabled, deleted, or given other settings or secrets."""
        enabled = McpServer.objects.filter(pk__in={t.server_id for t in targets}, enabled=True)
        revisions = dict(enabled.values_list("pk", "workspace__revision"))
        people = User.objects.filter(pk__in={t.person_id for t in targets if t.person_id})
        stamps: dict[int | None, int] = dict(people.values_list("pk", "credentials_stamp"))
        checked, outdated = set[tuple[object, ...]](), []
        for each in targets:
            state = each.fingerprint, each.key, revisions.get(each.server_id)
            if (now := (*state, stamps.get(each.person_id))) in self._checked or _stands(each):
                checked.add(now)
            else:
                outdated.append(each)
        self._checked = checked
        return outdated


def _stands(target: Target) -> bool:
    with suppress(UpstreamError):
        if server := McpServer.objects.filter(pk=target.server_id, enabled=True).first():
            return target_of(server, target.person_id).fingerprint == target.fingerprint
    return False


def _caller(run: Run) -> Caller:
    return Caller(run.pk, run.person_id)


def _record_answers(answered: dict[int, datetime]) -> None:
    """A server that has answered since its last failed check is healthy again."""
    ailing = McpServer.objects.filter(pk__in=answered).exclude(health=Health.HEALTHY)
    for server_id, checked_at in ailing.values_list("pk", "checked_at"):
        if checked_at and checked_at < answered[server_id]:
            pinning.record_health(server_id, Health.HEALTHY)
