"""A session with one MCP server: kept alive for calls, or opened once to list its tools."""

import asyncio
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any

import anyio
import mcp_types as types
from mcp import Client

from capabilities.mcps.client.http import Redirected, Unauthorized, remote_streams
from capabilities.mcps.client.stdio import child_streams
from capabilities.mcps.client.targets import Target, UpstreamError, target_of
from capabilities.models import Health, McpServer
from capabilities.tools import is_same

MAX_TOOLS = 2_000
MAX_PAGES = 200
STDERR_BYTES = 64 * 1024

Listed = Callable[[Target, list[dict[str, Any]]], Awaitable[None]]


class Connection:
    """The SDK's client must be closed by the task that opened it, so each has a task of its own."""

    def __init__(self, target: Target, on_listed: Listed | None = None) -> None:
        self.target = target
        self.calls_in_flight = 0
        self.last_used = time.monotonic()
        self.tools: list[dict[str, Any]] = []
        self._by_name: dict[str, dict[str, Any]] = {}
        self._on_listed = on_listed
        self._opened: asyncio.Future[Client | UpstreamError] = asyncio.Future()
        self._tools_changed = asyncio.Event()
        self._lifetime = anyio.CancelScope()
        self._stderr = tempfile.TemporaryFile("a+", errors="replace")  # noqa: SIM115
        self.task = asyncio.create_task(self._live())

    @property
    def is_open(self) -> bool:
        return not self._lifetime.cancel_called

    async def client(self) -> Client:
        opened = (
            self._opened.result() if self._opened.done() else await asyncio.shield(self._opened)
        )
        if isinstance(opened, UpstreamError):
            raise opened
        return opened

    async def defines(self, name: str, pinned: Mapping[str, Any]) -> bool:
        """Whether the server still defines the tool as pinned.

        On a mismatch it lists the tools again, since the pin may be newer than this session's list.
        """
        expected = {**pinned, "name": name}
        if not is_same(self._by_name.get(name), expected):
            self.tools = await self._list_tools(await self.client())
            await self._take_in_tools()
        return is_same(self._by_name.get(name), expected)

    def close(self) -> None:
        """Await `task` to know that it has closed."""
        self._lifetime.cancel()

    def look_for_changed_tools(self) -> None:
        self._tools_changed.set()

    def trim_stderr(self) -> None:
        if not self._stderr.closed and self._stderr.seek(0, 2) > STDERR_BYTES:
            self._stderr.truncate(0)

    def explain(self, error: BaseException) -> UpstreamError:
        cause = root_cause(error)
        if isinstance(cause, UpstreamError):
            return cause
        if isinstance(cause, Unauthorized):
            problem = f"needs sign-in: it refused our credentials ({cause})."
            return self.target.error(problem, Health.NEEDS_SIGN_IN)
        if isinstance(cause, Redirected):
            return self.target.error("redirects. Configure the address that it redirects to.")
        if isinstance(cause, TimeoutError):
            return self.target.error(f"did not answer within {self.target.timeout:g} seconds.")
        said = f"{str(cause).rstrip('.') or type(cause).__name__}. {self._last_words()}"
        return self.target.error(f"failed: {said.strip()}")

    async def _live(self) -> None:
        failure = self.target.error("was disconnected.")
        try:
            with self._lifetime:
                await self._serve()
        except Exception as error:
            failure = self.explain(error)
        finally:
            self.close()
            if not self._opened.done():
                self._opened.set_result(failure)
            self._stderr.close()

    async def _serve(self) -> None:
        client = Client(
            self._streams(), validate_tool_results=False, cache=None, message_handler=self._heard
        )
        with anyio.fail_after(self.target.timeout) as opening:
            async with client:
                self.tools = await self._list_tools(client)
                opening.deadline = float("inf")
                await self._take_in_tools()
                self._opened.set_result(client)
                while True:
                    await self._tools_changed.wait()
                    self._tools_changed.clear()
                    self.tools = await self._list_tools(client)
                    await self._take_in_tools()

    async def _take_in_tools(self) -> None:
        self._by_name = {tool["name"]: tool for tool in self.tools}
        if self._on_listed:
            await self._on_listed(self.target, self.tools)

    @asynccontextmanager
    async def _streams(self) -> AsyncIterator[Any]:
        """The transport, watched so that a dead server is known before a call is sent to it."""

        async def relay(source: Any, sink: Any) -> None:
            with sink:
                try:
                    async for message in source:
                        await sink.send(message)
                except (anyio.BrokenResourceError, anyio.ClosedResourceError):
                    return
            if self._opened.done():
                self.close()

        is_stdio = self.target.is_stdio
        opening = (
            child_streams(self.target, self._stderr) if is_stdio else remote_streams(self.target)
        )
        async with opening as (source, write), anyio.create_task_group() as tasks:
            sink, read = anyio.create_memory_object_stream[Any]()
            tasks.start_soon(relay, source, sink)
            with read:
                yield read, write
            tasks.cancel_scope.cancel()

    async def _heard(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self.look_for_changed_tools()

    async def _list_tools(self, client: Client) -> list[dict[str, Any]]:
        """Every page, or an error: half a list would read as tools being withdrawn."""
        tools: list[dict[str, Any]] = []
        cursor = None
        for _ in range(MAX_PAGES):
            page = await client.list_tools(cursor=cursor)
            tools += [
                t.model_dump(mode="json", by_alias=True, exclude_none=True) for t in page.tools
            ]
            if len(tools) > MAX_TOOLS:
                break
            if not (cursor := page.next_cursor):
                return list(self.target.redact(tools))
        raise self.target.error(f"lists over {MAX_TOOLS:,} tools or {MAX_PAGES} pages.")

    def _last_words(self) -> str:
        if self._stderr.closed:
            return ""
        self._stderr.seek(0)
        # Redacted before it is cut, or the cut could leave half a secret.
        return " ".join(self.target.redact(self._stderr.read(STDERR_BYTES)).split())[-400:]


def discover(server: McpServer) -> list[dict[str, Any]]:
    """Asks a server for its tools, once, from synchronous code. Raises `UpstreamError`."""
    target = target_of(server)
    with ThreadPoolExecutor(1) as thread:  # This thread may already be running an event loop.
        return thread.submit(asyncio.run, _discover(target)).result()


def root_cause(error: BaseException) -> BaseException:
    """What went wrong, from under the SDK's wrappers."""
    if isinstance(error, BaseExceptionGroup):
        return root_cause(error.exceptions[0])
    is_wrapper = type(error).__module__.startswith("mcp")
    return root_cause(error.__cause__) if is_wrapper and error.__cause__ else error


async def _discover(target: Target) -> list[dict[str, Any]]:
    connection = Connection(target)
    try:
        await connection.client()
        return connection.tools
    finally:
        connection.close()
        await connection.task
