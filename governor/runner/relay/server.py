"""The relay: an MCP server on loopback, for holders of the run's token.

It asks the gateway which tools to list, and passes calls to `Tickets`.
"""

import asyncio
import hmac
import logging
import socket
import threading
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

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

from governor.protocol.relay import HEADER
from governor.runner.isolation import Confine
from governor.runner.relay.children import Child, tools_of
from governor.runner.relay.tickets import Tickets

STATELESS_PROTOCOL = "2026-07-28"
KEEP_ALIVE_SECONDS = 15.0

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
        self.tickets = Tickets(
            {name: Child(config, directory, confine) for name, config in configs.items()}
        )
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
                await self.tickets.stop()

    async def list_tools(
        self, context: Context, params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        async with self._asking() as gateway:
            return types.ListToolsResult(tools=await tools_of(gateway))

    async def call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        call = self.tickets.call(params.name, params.arguments or {}, self._ask)
        calling = asyncio.create_task(call)
        try:
            while not (await asyncio.wait([calling], timeout=KEEP_ALIVE_SECONDS))[0]:
                # Clients reset their idle timers on progress, which must always increase.
                await context.session.report_progress(time.time(), None, "Still waiting.")
            return calling.result()
        finally:
            calling.cancel()

    async def _ask(self, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
        async with self._asking() as gateway:
            return await gateway.call_tool(name, arguments)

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
