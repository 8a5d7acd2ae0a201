"""`/mcp`: the SDK's stateless server, behind a check of the run's token."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

import mcp_types as types
from django.conf import settings
from django.core.exceptions import ValidationError
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from mcp.shared.exceptions import MCPError
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from agentsettings.errors import Forbidden, Refusal, explain
from governor.gateway import calls, results, sessions
from governor.gateway.builtins.registry import run_builtin
from governor.gateway.database import Database
from governor.gateway.sessions import Session
from profiles.policy import offered

SESSION = "agentsettings.session"


class Gateway:
    def __init__(self) -> None:
        self.database = Database()
        server: Server[Any] = Server(
            "agentsettings",
            version=version("agentsettings"),
            on_list_tools=self.list_tools,
            on_call_tool=self.call_tool,
            # Otherwise the SDK lists every tool on each call, to look up one schema.
            get_tool_input_schema=lambda name: None,
        )
        self.manager = StreamableHTTPSessionManager(
            server, stateless=True, json_response=True, security_settings=_same_site_only()
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            async with self.manager.run():
                yield
        finally:
            self.database.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
        try:
            if scheme.lower() != "bearer":
                raise sessions.Unauthenticated
            session = await self.database(_session_for, token.strip())
        except Refusal as refusal:
            await _http_refusal(refusal)(scope, receive, send)
        else:
            await self.manager.handle_request({**scope, SESSION: session}, receive, send)

    async def list_tools(
        self, context: ServerRequestContext[Any], params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        session = _session_of(context)
        return types.ListToolsResult(
            tools=[
                types.Tool.model_validate({**tool.definition, "name": tool.alias})
                for tool in offered(session.access, session.tools)
            ]
        )

    async def call_tool(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        session, arguments = _session_of(context), params.arguments or {}
        try:
            tool, event = await self.database(calls.admit, session, params.name, arguments)
        except calls.UnknownTool as unknown:
            raise MCPError(types.INVALID_PARAMS, str(unknown)) from None
        except calls.CallRefused as refusal:
            return results.error(str(refusal))
        try:
            return results.success(await self.database(run_builtin, session, tool, arguments))
        except (Refusal, ValidationError) as error:
            await self.database(calls.record_failure, event, explain(error))
            return results.error(explain(error))


def _session_for(token: str) -> Session:
    run = sessions.authenticate(token)
    try:
        return sessions.open_session(run)
    except Forbidden as refusal:
        calls.record_refused_session(run, refusal)
        raise


def _session_of(context: ServerRequestContext[Any]) -> Session:
    session: Session = context.request.scope[SESSION]  # type: ignore[union-attr]
    return session


def _http_refusal(refusal: Refusal) -> JSONResponse:
    """`detail` matches the API; MCP clients show `error.message`."""
    error = {"code": types.INVALID_REQUEST, "message": str(refusal)}
    body = {"jsonrpc": "2.0", "id": None, "error": error, "detail": str(refusal)}
    headers = {"WWW-Authenticate": "Bearer"} if refusal.status == 401 else None
    return JSONResponse(body, refusal.status, headers)


def _same_site_only() -> TransportSecuritySettings:
    """Django's host check does not cover this route."""
    hosts = [f"{host}{port}" for host in settings.ALLOWED_HOSTS for port in ("", ":*")]
    origins = [f"{scheme}://{host}" for scheme in ("http", "https") for host in hosts]
    return TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)
