"""The sessions that one worker keeps alive, and calling tools through them."""

import asyncio
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import mcp_types as types
from mcp.shared.dispatcher import ProgressFnT as Progress
from mcp.shared.exceptions import ConnectionClosedError, MCPError

from capabilities.mcps.client.connection import Connection, Listed, root_cause
from capabilities.mcps.client.http import SessionLost
from capabilities.mcps.client.targets import Target, ToolChanged, UpstreamError
from capabilities.tools import Tool

MAX_CHILDREN = 16
IDLE_SECONDS = 300
RELIST_SECONDS = 600


class Pool:
    def __init__(self, on_listed: Listed) -> None:
        self._on_listed = on_listed
        self._current: dict[int, Connection] = {}
        self._all: set[Connection] = set()
        self._relisted = time.monotonic()

    @property
    def server_ids(self) -> list[int]:
        return list(self._current)

    async def call(
        self,
        target: Target,
        tool: Tool,
        arguments: dict[str, Any],
        progress: Progress | None = None,
    ) -> types.CallToolResult:
        """Raises `MCPError` if the server answers with one, and `UpstreamError` if it is silent.

        A tool that differs from its pin raises `ToolChanged`, and is not called.
        A call is sent again, once, only if it is a read or the server cannot have acted on it.
        """
        progress = _redacting(target, progress) if progress else None
        with suppress(_Resend):
            return await self._send(target, tool, arguments, progress)
        try:
            return await self._send(target, tool, arguments, progress)
        except _Resend as again:
            raise again.error from None

    def tidy(self, unwanted: Collection[int]) -> None:
        """Closes idle and unwanted sessions. Every so often, the rest list their tools again."""
        now = time.monotonic()
        for connection in self._all:
            connection.trim_stderr()
            is_idle = not connection.calls_in_flight and now - connection.last_used > IDLE_SECONDS
            if is_idle or connection.target.server_id in unwanted:
                self._retire(connection)
        if now - self._relisted > RELIST_SECONDS:
            self._relisted = now
            for connection in self._all:
                connection.look_for_changed_tools()

    async def close(self) -> None:
        for connection in self._all:
            connection.close()
        await asyncio.gather(*(connection.task for connection in self._all))

    async def _send(
        self,
        target: Target,
        tool: Tool,
        arguments: dict[str, Any],
        progress: Progress | None,
    ) -> types.CallToolResult:
        connection = self._connection_to(target)
        connection.calls_in_flight += 1
        name, has_written = tool.name.partition(".")[2], False
        try:
            client = await connection.client()
            async with asyncio.timeout(target.timeout):
                if not await connection.defines(name, tool.definition):
                    raise ToolChanged
                has_written = tool.writes
                result = await client.call_tool(name, arguments, progress_callback=progress)
        except (ToolChanged, UpstreamError):
            raise
        except Exception as error:
            raise self._failure(connection, error, has_written) from None
        finally:
            connection.calls_in_flight -= 1
            connection.last_used = time.monotonic()
            if self._current.get(target.server_id) is not connection:
                self._retire(connection)
        if not target.secrets:
            return result
        sent = result.model_dump(mode="json", by_alias=True, exclude_unset=True)
        return types.CallToolResult.model_validate(target.redact(sent))

    def _failure(self, connection: Connection, error: Exception, writes: bool) -> Exception:
        target = connection.target
        if isinstance(error, MCPError) and error.code != types.CONNECTION_CLOSED:
            return MCPError(error.code, target.redact(error.message), target.redact(error.data))
        self._retire(connection)
        explained = connection.explain(error)
        was_cut_off = isinstance(error, ConnectionClosedError)
        if isinstance(root_cause(error), SessionLost) or (was_cut_off and not writes):
            return _Resend(explained)
        if writes:
            return UpstreamError(f"{explained} The call may have taken effect.", explained.health)
        return explained

    def _connection_to(self, target: Target) -> Connection:
        if connection := self._current.get(target.server_id):
            if connection.is_open and connection.target == target:
                return connection
            self._retire(connection)
        if target.is_stdio:
            self._make_room(target)
        fresh = self._current[target.server_id] = Connection(target, self._on_listed)
        self._all.add(fresh)
        fresh.task.add_done_callback(lambda _: self._all.discard(fresh))
        return fresh

    def _make_room(self, target: Target) -> None:
        children = [each for each in self._all if each.target.is_stdio and each.is_open]
        if len(children) < MAX_CHILDREN:
            return
        idle = [child for child in children if not child.calls_in_flight]
        if not idle:
            raise target.error(f"cannot start while {MAX_CHILDREN} others are busy. Try again.")
        self._retire(min(idle, key=lambda child: child.last_used))

    def _retire(self, connection: Connection) -> None:
        """It takes no new calls, and closes once those in flight have ended."""
        if self._current.get(connection.target.server_id) is connection:
            del self._current[connection.target.server_id]
        if not connection.calls_in_flight:
            connection.close()


def _redacting(target: Target, report: Progress) -> Progress:
    async def redacted(progress: float, total: float | None, message: str | None) -> None:
        await report(progress, total, target.redact(message))

    return redacted


class _Resend(Exception):
    def __init__(self, error: UpstreamError) -> None:
        self.error = error
