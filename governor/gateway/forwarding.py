"""Passing admitted calls to upstream servers, and recording what that shows about them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from typing import Any

import mcp_types as types
from django.db import DatabaseError, transaction
from django.utils import timezone
from mcp.shared.exceptions import MCPError

from agentsettings.common.errors import Unavailable
from agentsettings.workspaces.access import begin_change
from capabilities.mcps import pinning, wire
from capabilities.mcps.client.pool import Pool, Progress
from capabilities.mcps.client.targets import Listener, Target, ToolChanged, UpstreamError, target_of
from capabilities.mcps.wire import Json
from capabilities.models import Health, McpServer
from capabilities.tools import Tool
from governor.gateway.database import Database
from governor.runs.models import Run

TIDY_SECONDS = 5.0

logger = logging.getLogger(__name__)


class Forwarder:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.pool = Pool(self._record_listing)
        self._answered: dict[int, datetime] = {}
        """When each server last answered a call, since the last tidying."""

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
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

        async def progress(done: float, total: float | None, message: str | None) -> None:
            said = {"progress": done, "total": total, "message": message}
            await listener.notify(wire.PROGRESS, {k: v for k, v in said.items() if v is not None})

        try:
            result = await self.call(
                target, tool, params["arguments"], progress if listener.wants_progress else None
            )
        except MCPError as error:
            raise wire.RpcError(error.code, error.message, error.data) from None
        return result.model_dump(mode="json", by_alias=True, exclude_unset=True)

    async def own_list(self, server_id: int, run: Run, method: str, key: str) -> list[Json] | None:
        """Every page of a list, from the session that the run has open here. Else None."""
        return None

    async def subscribe(
        self,
        target: Target,
        run: Run,
        uri: str,
        subscriber: str,
        on_update: Callable[[], Awaitable[None]],
    ) -> None:
        """Lasts until `unsubscribe`, or the run's end. Raises as `request` does."""
        raise NotImplementedError

    async def unsubscribe(self, server_id: int, run: Run, uri: str, subscriber: str) -> None:
        raise NotImplementedError

    async def call(
        self, target: Target, tool: Tool, arguments: dict[str, Any], progress: Progress | None
    ) -> types.CallToolResult:
        server_id = target.server_id
        try:
            result = await self.pool.call(target, tool, arguments, progress)
        except ToolChanged:
            raise
        except UpstreamError as error:
            self._answered.pop(server_id, None)
            with suppress(Unavailable):
                await self.database(pinning.record_health, server_id, error.health, str(error))
            raise
        is_first, now = server_id not in self._answered, timezone.now()
        self._answered[server_id] = now
        if is_first:  # Later answers are recorded in the background, to keep calls fast.
            with suppress(Unavailable):
                await self.database(_record_answers, {server_id: now})
        return result

    async def _record_listing(self, target: Target, tools: list[dict[str, Any]]) -> None:
        # Raising would close the session, under the calls that it is making.
        await self.database.patiently(_record_listing, target, tools)

    async def _tidy_forever(self) -> None:
        while True:
            await asyncio.sleep(TIDY_SECONDS)
            answered, self._answered = self._answered, {}
            try:
                if answered:
                    await self.database(_record_answers, answered)
                if pooled := self.pool.server_ids:
                    self.pool.tidy(unwanted=await self.database(_no_longer_enabled, pooled))
            except (DatabaseError, Unavailable):
                logger.exception("Could not check which MCP servers are enabled")


def _record_listing(target: Target, tools: list[dict[str, Any]]) -> None:
    """Every new session lists the tools, so a server that changed in a restart is noticed."""
    server = McpServer.objects.filter(pk=target.server_id).first()
    if server is None or target_of(server) != target:
        return
    if pinning.differs_from_record(server, tools):
        with transaction.atomic():
            begin_change(server.workspace_id)
            pinning.record_discovery(server, tools)
    elif server.health != Health.HEALTHY:
        pinning.record_health(server.pk, Health.HEALTHY)


def _record_answers(answered: dict[int, datetime]) -> None:
    """A server that has answered since its last failed check is healthy again."""
    ailing = McpServer.objects.filter(pk__in=answered).exclude(health=Health.HEALTHY)
    for server_id, checked_at in ailing.values_list("pk", "checked_at"):
        if checked_at and checked_at < answered[server_id]:
            pinning.record_health(server_id, Health.HEALTHY)


def _no_longer_enabled(server_ids: list[int]) -> set[int]:
    enabled = McpServer.objects.filter(pk__in=server_ids, enabled=True)
    return set(server_ids) - set(enabled.values_list("pk", flat=True))
