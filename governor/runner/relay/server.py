"""Serving a relay on a loopback port, from a thread, to holders of the run's token."""

import hmac
import logging
import socket
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import uvicorn
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.responses import PlainTextResponse
from starlette.routing import Router
from starlette.types import ASGIApp, Receive, Scope, Send

from governor.runner.relay.calls import Relay


@contextmanager
def serving(relay: Relay) -> Iterator[str]:
    """Yields its URL. The relay's children have ended by the time this does."""
    for library in ("mcp", "uvicorn"):  # The terminal is the agent's.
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
