"""The relay: an MCP server on loopback, for holders of the run's token.

It asks the gateway which tools to list and whether to admit a call. A `Child` then makes the call.
"""

import asyncio
import hmac
import json
import logging
import socket
import threading
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any, cast

import httpx2
import mcp_types as types
import uvicorn
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.exceptions import MCPError
from starlette.responses import PlainTextResponse
from starlette.routing import Router
from starlette.types import ASGIApp, Receive, Scope, Send

from capabilities.mcps.client.masking import ResultMasks
from governor.protocol.relay import HEADER, REPORT_FAILURE, Ticket
from governor.runner.isolation import Confine
from governor.runner.relay.children import Child, ChildFailed, tools_of

STATELESS_PROTOCOL = "2026-07-28"
KEEP_ALIVE_SECONDS = 15.0
# The gateway repeats a ticket only to callers who waited for the same approval, so a few will do.
REMEMBERED_TICKETS = 100

Context = ServerRequestContext[Any]


class Relay:
    def __init__(
        self,
        gateway: str,
        token: str,
        configs: dict[str, dict[str, Any]],
        directory: Path,
        confine: Confine | None = None,
    ) -> None:
        self.gateway, self.token = gateway, token
        self.children = {
            name: Child(config, directory, confine) for name, config in configs.items()
        }
        self._made: dict[int, asyncio.Task[types.CallToolResult]] = {}
        self._undelivered: dict[str, asyncio.Task[types.CallToolResult]] = {}
        """Approved calls whose result no client has had yet, by their name and arguments."""
        self._http = httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {token}", HEADER: ",".join(configs)},
            # A held call is never silent for this long.
            timeout=httpx2.Timeout(120, connect=10),
            verify=not gateway.startswith("http://"),
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._http:
            try:
                yield
            finally:
                await asyncio.gather(*(child.stop() for child in self.children.values()))

    async def list_tools(
        self, context: Context, params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        async with self._asking() as gateway:
            return types.ListToolsResult(tools=await tools_of(gateway))

    async def call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        calling = asyncio.create_task(self._call(params.name, params.arguments or {}))
        try:
            while not (await asyncio.wait([calling], timeout=KEEP_ALIVE_SECONDS))[0]:
                # Clients reset their idle timers on progress, which must always increase.
                await context.session.report_progress(time.time(), None, "Still waiting.")
            return calling.result()
        finally:
            calling.cancel()

    async def _call(self, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
        if name == REPORT_FAILURE:
            return _error(f"Unknown tool: {name}")
        identity = json.dumps([name, arguments], sort_keys=True)
        if making := self._undelivered.get(identity):
            return await self._deliver(identity, making)
        try:
            async with self._asking() as gateway:
                admission = await gateway.call_tool(name, arguments)
        except MCPError as error:
            return _error(f"{name} was not called: {error.message}")
        if admission.is_error:
            return _error(_text_of(admission))
        ticket = cast(Ticket, admission.structured_content)
        if ticket["id"] not in self._made:
            finished = [key for key, task in self._made.items() if task.done()]
            for old in finished[:-REMEMBERED_TICKETS]:
                del self._made[old]
            self._made[ticket["id"]] = asyncio.create_task(self._make(ticket, arguments))
        making = self._made[ticket["id"]]
        if ticket.get("was_held"):
            self._undelivered[identity] = making
        return await self._deliver(identity, making)

    async def _deliver(
        self, identity: str, making: asyncio.Task[types.CallToolResult]
    ) -> types.CallToolResult:
        # A client that hangs up cannot cut short a call that is already in the audit log.
        await asyncio.wait([making])
        self._undelivered.pop(identity, None)
        return making.result()

    async def _make(self, ticket: Ticket, arguments: dict[str, Any]) -> types.CallToolResult:
        try:
            result = await self.children[ticket["server"]].call(ticket, arguments)
        except ChildFailed as failure:
            result = _error(f"The MCP server “{ticket['server']}” {failure}")
        if ticket.get("masks_results", True):
            result = await asyncio.to_thread(_masked, result)
        if result.is_error:
            report = {"id": ticket["id"], "error": _text_of(result)[:1000]}
            with suppress(MCPError):  # The model needs the result even so.
                async with self._asking() as gateway:
                    await gateway.call_tool(REPORT_FAILURE, report)
        return result

    @asynccontextmanager
    async def _asking(self) -> AsyncIterator[Client]:
        """A client for one request, so that a restart of the server breaks nothing lasting."""
        streams = streamable_http_client(self.gateway, http_client=self._http)
        try:
            async with Client(
                streams, mode=STATELESS_PROTOCOL, validate_tool_results=False, cache=None
            ) as client:
                yield client
        except Exception as error:
            cause: BaseException = error
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            raise MCPError(types.INTERNAL_ERROR, f"asking the gateway failed ({cause}).") from None


@contextmanager
def serving(relay: Relay) -> Iterator[str]:
    """Yields its URL. The relay's children have ended by the time this does."""
    for library in ("mcp", "uvicorn"):  # Their logs would garble the agent's terminal.
        logging.getLogger(library).addHandler(logging.NullHandler())
    config = uvicorn.Config(_application(relay), log_config=None, timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


def _application(relay: Relay) -> ASGIApp:
    server: Server[Any] = Server(
        "agentsettings-relay",
        on_list_tools=relay.list_tools,
        on_call_tool=relay.call_tool,
        get_tool_input_schema=lambda name: None,
    )
    manager = StreamableHTTPSessionManager(server, stateless=True)
    expected = f"Bearer {relay.token}".encode()

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        async with relay.running(), manager.run():
            yield

    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await Router(lifespan=lifespan)(scope, receive, send)
        elif hmac.compare_digest(dict(scope["headers"]).get(b"authorization", b""), expected):
            await manager.handle_request(scope, receive, send)
        else:
            await PlainTextResponse("Send the run's token.", 401)(scope, receive, send)

    return application


def _masked(result: types.CallToolResult) -> types.CallToolResult:
    """By shape only: the workspace's secrets never come to this machine."""
    sent = result.model_dump(mode="json", by_alias=True, exclude_none=True)
    masked = ResultMasks().applied(sent)
    return result if masked is sent else types.CallToolResult.model_validate(masked)


def _error(message: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=message)], is_error=True)


def _text_of(result: types.CallToolResult) -> str:
    return "\n".join(part.text for part in result.content if isinstance(part, types.TextContent))
