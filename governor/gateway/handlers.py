"""`tools/list` and `tools/call`, for the session that the endpoint has found."""

import asyncio
import time
from contextlib import suppress
from typing import Any

import mcp_types as types
from django.conf import settings
from django.core.exceptions import ValidationError
from mcp.server.context import ServerRequestContext
from mcp.shared.dispatcher import ProgressFnT
from mcp.shared.exceptions import MCPError

from agentsettings.common.errors import Refusal, Unavailable, explain
from capabilities.mcps.client.targets import ToolChanged
from governor.gateway import calls, results
from governor.gateway.builtins import runs
from governor.gateway.builtins.registry import run_builtin
from governor.gateway.database import Database
from governor.gateway.forwarding import Forwarder
from governor.gateway.holds.kinds import Question
from governor.gateway.holds.waiting import NoResult, WaitingRoom
from governor.gateway.sessions import Session, Sessions
from governor.inbox.models import Decision
from governor.protocol.relay import REPORT_FAILURE, Ticket
from profiles.policy import offered

SESSION = "agentsettings.session"
NEEDS_APPROVAL = (
    "This call was not made: it needs a person's approval, and a request is waiting at {link} . "
    "Pass that link on. Once it is approved, repeat the call with the same arguments."
)

Context = ServerRequestContext[Any]


class Handlers:
    def __init__(self, database: Database, sessions: Sessions) -> None:
        self.database, self.sessions = database, sessions
        self.forwarder, self.waiting_room = Forwarder(database), WaitingRoom(database)

    async def list_tools(
        self, context: Context, params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        session = _session_of(context)
        return types.ListToolsResult(
            tools=[
                types.Tool.model_validate({**tool.definition, "name": tool.alias})
                for tool in offered(session.access, session.tools)
                if session.reaches(tool)
            ]
        )

    async def call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        session, name, arguments = _session_of(context), params.name, params.arguments or {}
        if session.relay is not None and name == REPORT_FAILURE:
            return await self._take_failure_report(session, arguments)
        if (tool := session.toolbox.find(name)) and tool.name == runs.PERMIT:
            result = await self._call(context, name, runs.permit_arguments(arguments))
            return runs.permit_reply(result)
        return await self._call(context, name, arguments)

    async def _call(
        self, context: Context, name: str, arguments: dict[str, Any]
    ) -> types.CallToolResult:
        session, progress = _session_of(context), context.session.report_progress
        try:
            admission = await self.database.write(calls.admit, session, name, arguments)
        except calls.UnknownTool as unknown:
            raise MCPError(types.INVALID_PARAMS, str(unknown)) from None
        except calls.CallRefused as refusal:
            return results.error(str(refusal))
        except Unavailable as outage:
            return results.error(f"The call was refused, because it cannot be audited. {outage}")
        if isinstance(admission, calls.Admitted):
            wants_progress = "progress_token" in (context.meta or {})
            return await self._perform(admission, progress if wants_progress else None)
        if admission.is_refused_for_now:
            link = _link_to_request(context, admission.hold_id)
            return results.error(NEEDS_APPROVAL.format(link=link))

        async def perform(approval: Decision) -> str:
            result = await self._perform_approved(session, name, arguments, approval)
            return result.model_dump_json(by_alias=True, exclude_unset=True)

        async def keep_alive() -> None:
            # Clients reset their idle timers on progress, which must always increase.
            await progress(time.time(), None, "Waiting for a person, in the inbox.")

        outcome = await self.waiting_room.outcome(admission.hold_id, perform, keep_alive)
        if isinstance(outcome, NoResult):
            return results.error(outcome.reason)
        return types.CallToolResult.model_validate_json(outcome)

    async def _perform_approved(
        self, session: Session, name: str, arguments: dict[str, Any], approval: Decision
    ) -> types.CallToolResult:
        if approval.kind == Question.name:
            answer = {"answered": True, "answer": approval.note, "by": approval.decided_by}
            return results.success(answer)
        try:
            admitted = await self.database.patiently(
                calls.admit_approved, self.sessions, session, name, arguments, approval
            )
            result = await self._perform(admitted, None)
        except Refusal as refusal:
            result = results.error(str(refusal))
        except MCPError as error:
            result = results.error(error.message)
        if result.is_error:  # It is stored until delivered, so it is masked first.
            return await asyncio.to_thread(results.masked, result, session.toolbox.secrets)
        return result

    async def _perform(
        self, admitted: calls.Admitted, progress: ProgressFnT | None
    ) -> types.CallToolResult:
        call = admitted.call
        if call.tool.beside_agent:
            return _ticket_for(admitted)

        async def record_failure(error: str) -> None:
            with suppress(Unavailable):  # The call has been made, so the model needs its result.
                await self.database(calls.record_failure, admitted, error)

        try:
            if admitted.target is None:
                data = await run_builtin(self.database, call.session, call.tool, call.arguments)
                return data if isinstance(data, types.CallToolResult) else results.success(data)
            result = await self.forwarder.call(admitted.target, call.tool, call.arguments, progress)
        except ToolChanged as changed:
            with suppress(Unavailable):
                await self.database(calls.refuse_unsent, admitted, str(changed))
            return results.error(str(calls.CallRefused(call.tool, str(changed), changed.remedy)))
        except (Refusal, ValidationError) as error:
            result = results.error(explain(error))
        except MCPError as error:
            await record_failure(error.message)
            raise
        if result.is_error:
            await record_failure(results.text_of(result))
        return result

    async def _take_failure_report(
        self, session: Session, report: dict[str, Any]
    ) -> types.CallToolResult:
        ticket_id, error = report.get("id"), report.get("error")
        if type(ticket_id) is not int or not isinstance(error, str):
            return results.error("Give the ticket's id and the error.")
        try:
            await self.database.write(calls.record_relayed_failure, session, ticket_id, error)
        except Refusal as refusal:
            return results.error(str(refusal))
        return results.success({"recorded": True})


def _session_of(context: Context) -> Session:
    session: Session = context.request.scope[SESSION]  # type: ignore[union-attr]
    return session


def _link_to_request(context: Context, decision_id: int) -> str:
    address = context.request.url  # type: ignore[union-attr]
    origin = settings.PUBLIC_URL or f"{address.scheme}://{address.netloc}"
    return origin + _session_of(context).run.workspace.url("decision", decision_id)


def _ticket_for(admitted: calls.Admitted) -> types.CallToolResult:
    """Tells the relay, which runs the tool's server beside the agent, to make the call."""
    tool = admitted.call.tool
    server, _, name = tool.name.partition(".")
    ticket = Ticket(
        id=admitted.event_id,
        server=server,
        tool=name,
        definition=dict(tool.definition),
        was_held=admitted.approval is not None,
    )
    return results.success(dict(ticket))
