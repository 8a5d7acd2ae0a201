"""`/mcp`: the SDK's stateless server, behind a check of the run's token."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import mcp_types as types
from django.conf import settings
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agentsettings.common.errors import Refusal
from agentsettings.web.limits import with_bounded_body, with_bounded_rate
from governor.gateway import auditing, calls
from governor.gateway.builtins.registry import may_take_long
from governor.gateway.builtins.runs import PERMIT
from governor.gateway.database import Database
from governor.gateway.handlers import SESSION, Handlers
from governor.gateway.sessions import Session, SessionRefused, Sessions, Unauthenticated
from governor.protocol import relay
from profiles.policy import decide

MAX_REQUEST_BYTES = 4 * 1024 * 1024


class PostOnly(Refusal):
    status = 405


class Gateway:
    def __init__(self) -> None:
        self.database = Database()
        self.sessions = Sessions()
        self.handlers = handlers = Handlers(self.database, self.sessions)
        server: Server[Any] = Server(
            "agentsettings",
            version=version("agentsettings"),
            on_list_tools=handlers.list_tools,
            on_call_tool=handlers.call_tool,
            # Otherwise the SDK lists every tool on each call, to look up one schema.
            get_tool_input_schema=lambda name: None,
        )
        server.middleware.clear()  # Tracing, which nothing here exports.
        # Only a stream can carry progress and keep-alives. Other replies are cheaper as JSON.
        self.plain, self.streaming = (
            StreamableHTTPSessionManager(
                server, stateless=True, json_response=is_plain, security_settings=_same_site_only()
            )
            for is_plain in (True, False)
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            async with (
                self.handlers.forwarder.running(),
                self.handlers.waiting_room.running(),
                self.plain.run(),
                self.streaming.run(),
            ):
                yield
        finally:
            await asyncio.to_thread(self.database.close)

    def within_limits(self) -> ASGIApp:
        bounded = with_bounded_body(self._serve, lambda _: MAX_REQUEST_BYTES, _refuse)
        # Includes the read budget, so that an operator who raises it need not raise this too.
        per_minute = settings.READS_PER_MINUTE + settings.REQUESTS_PER_MINUTE
        return with_bounded_rate(bounded, per_minute, _refuse)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        scheme, _, token = headers.get("authorization", "").partition(" ")
        try:
            if scheme.lower() != "bearer":
                raise Unauthenticated
            session = await self.database(self._session_for, token.strip())
            if scope["method"] != "POST":  # A GET would open a stream on which nothing is sent.
                raise PostOnly("This is an MCP endpoint. Use POST.")
        except Refusal as refusal:
            await _refuse(scope, refusal)(scope, receive, send)
            return
        if (relayed := headers.get(relay.HEADER)) is not None:
            session = replace(session, relay=frozenset(relayed.split(",")))

        unread = [first := await receive()]

        async def receive_from_the_start() -> Message:
            return unread.pop() if unread else await receive()

        streams = "text/event-stream" in headers.get("accept", "") and _needs_stream(session, first)
        manager = self.streaming if streams else self.plain
        await manager.handle_request({**scope, SESSION: session}, receive_from_the_start, send)

    def _session_for(self, token: str) -> Session:
        try:
            return self.sessions.for_token(token)
        except SessionRefused as refusal:
            auditing.record_refused_session(refusal.run, refusal)
            raise


def _needs_stream(session: Session, first: Message) -> bool:
    """Whether the reply may be slow or carry progress. A wrong guess costs only speed."""
    body = first.get("body", b"")
    if first.get("more_body") or b"progressToken" in body:
        return True
    try:
        tool = session.toolbox.find(json.loads(body)["params"]["name"])
    except (LookupError, RecursionError, TypeError, ValueError):
        return False
    if tool is None:
        return False
    is_slow = may_take_long(tool) or tool.name == PERMIT
    return is_slow or calls.needs_a_person(session, tool, decide(session.access, tool))


def _refuse(scope: Scope, refusal: Refusal) -> JSONResponse:
    """`detail` matches the API; MCP clients show `error.message`."""
    error = {"code": types.INVALID_REQUEST, "message": str(refusal)}
    body = {"jsonrpc": "2.0", "id": None, "error": error, "detail": str(refusal)}
    headers = {401: {"WWW-Authenticate": "Bearer"}, 405: {"Allow": "POST"}}
    return JSONResponse(body, refusal.status, headers.get(refusal.status))


def _same_site_only() -> TransportSecuritySettings:
    """Django's host check does not cover this route."""
    hosts = [f"{host}{port}" for host in settings.ALLOWED_HOSTS for port in ("", ":*")]
    origins = [f"{scheme}://{host}" for scheme in ("http", "https") for host in hosts]
    return TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)
