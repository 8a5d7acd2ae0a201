"""`tools/list` and `tools/call`, for the session that the endpoint has put on the request."""

from typing import Any

import mcp_types as types
from django.core.exceptions import ValidationError
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError

from agentsettings.errors import Refusal, explain
from governor.gateway import calls, results
from governor.gateway.builtins.registry import run_builtin
from governor.gateway.database import Database
from governor.gateway.forwarding import Forwarder
from governor.gateway.sessions import Session
from profiles.policy import offered

SESSION = "agentsettings.session"

Context = ServerRequestContext[Any]


class Handlers:
    def __init__(self, database: Database, forwarder: Forwarder) -> None:
        self.database, self.forwarder = database, forwarder

    async def list_tools(
        self, context: Context, params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        session = _session_of(context)
        return types.ListToolsResult(
            tools=[
                types.Tool.model_validate({**tool.definition, "name": tool.alias})
                for tool in offered(session.access, session.tools)
            ]
        )

    async def call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        session, arguments = _session_of(context), params.arguments or {}
        try:
            call = await self.database.write(calls.admit, session, params.name, arguments)
        except calls.UnknownTool as unknown:
            raise MCPError(types.INVALID_PARAMS, str(unknown)) from None
        except calls.CallRefused as refusal:
            return results.error(str(refusal))
        return await self._perform(context, call)

    async def _perform(self, context: Context, call: calls.Admitted) -> types.CallToolResult:
        try:
            if call.target is None:
                data = await self.database(run_builtin, call.session, call.tool, call.arguments)
                return results.success(data)
            wants_progress = "progress_token" in (context.meta or {})
            progress = context.session.report_progress if wants_progress else None
            result = await self.forwarder.call(call.target, call.tool, call.arguments, progress)
        except (Refusal, ValidationError) as error:
            result = results.error(explain(error))
        except MCPError as error:
            await self.database(calls.record_failure, call, error.message)
            raise
        if result.is_error:
            await self.database(calls.record_failure, call, results.text_of(result))
        return result


def _session_of(context: Context) -> Session:
    session: Session = context.request.scope[SESSION]  # type: ignore[union-attr]
    return session
