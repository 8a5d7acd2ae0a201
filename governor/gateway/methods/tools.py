"""`tools/call`: admit the call, hold it for a person if need be, then make it."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from functools import partial
from typing import Literal

from django.conf import settings
from django.core.exceptions import ValidationError

from agentsettings.common.autonomy import Effect
from agentsettings.common.errors import Refusal, Unavailable, explain
from capabilities.mcps import wire
from capabilities.mcps.client.targets import NeedsCredential, NotSent, ToolChanged
from capabilities.mcps.wire import Json, RpcError
from governor.gateway import budgets, calls, results
from governor.gateway.builtins import search
from governor.gateway.builtins.registry import run_builtin, runs_on_a_thread
from governor.gateway.database import Database
from governor.gateway.forwarding import Forwarder, MaskedListener
from governor.gateway.holds import ledger
from governor.gateway.holds.kinds import Question
from governor.gateway.holds.waiting import NoResult, WaitingRoom
from governor.gateway.judging import Call, CallRefused, Request, may_parse_sql
from governor.gateway.methods import addresses
from governor.gateway.sessions import Session, Sessions
from governor.gateway.transport import messages
from governor.gateway.transport.exchange import Exchange, Stopped
from governor.inbox.models import Decision
from governor.protocol.native import Answer
from governor.protocol.relay import REPORT_FAILURE, Ticket

NEEDS_APPROVAL = (
    "This call was not made: it needs a person's approval, and a request is waiting at {link} . "
    "Pass that link on. Once it is approved, repeat the call with the same arguments."
)
NEEDS_CREDENTIAL = (
    "This call was not made. Give your person this message, and call again once they have acted "
    "on it: {problem} Connect it at {link}"
)
# A larger call takes long enough to mask that it would hold up those that share its commit.
SHARED_COMMIT_BYTES = 16 * 1024
# A larger call can name so many paths that judging it would hold up the event loop.
QUICK_TO_JUDGE_BYTES = 2 * 1024


class ToolCalls:
    def __init__(self, database: Database, sessions: Sessions) -> None:
        self.database, self.sessions = database, sessions
        self.forwarder, self.waiting_room = Forwarder(database), WaitingRoom(database)

    async def call_tool(self, exchange: Exchange) -> Json:
        message, session = exchange.message, exchange.session
        name, arguments = message.text("name"), message.object("arguments")
        if session.relay is not None and name == REPORT_FAILURE:
            return await self._take_failure_report(session, arguments)
        if message.is_stateless and (tool := session.inventory.find(name)):
            messages.require_mirrored(message, tool.definition.get("inputSchema"), arguments)
        if name in search.CALL_NAMES:  # Whether it has tool search may have changed.
            session = exchange.session = await self.database(self.sessions.current, session)
            name, arguments = search.unwrapped(session, name, arguments)
        return await self.call(exchange, Request(name, arguments))

    async def call(self, exchange: Exchange, request: Request) -> Json:
        try:
            admission = await self._admit(exchange, request)
        except calls.UnknownTool as unknown:
            raise RpcError(wire.INVALID_PARAMS, str(unknown)) from None
        except CallRefused as refusal:
            return results.error(str(refusal))
        except NeedsCredential as need:
            return results.error(worded(need, exchange))
        except Unavailable as outage:
            return results.error(f"The call was refused, because it cannot be audited. {outage}")
        if isinstance(admission, calls.Admitted):
            return await self._perform(admission, exchange)
        if isinstance(admission, calls.Prompted):
            return _answer_to_hook("ask", admission.call)
        if admission.is_refused_for_now:
            link = _link(exchange, "decision", admission.hold_id)
            return results.error(NEEDS_APPROVAL.format(link=link))
        return await self._wait(exchange, admission)

    async def _admit(
        self, exchange: Exchange, request: Request
    ) -> calls.Admitted | calls.Held | calls.Prompted:
        """The session may be out of date, so both ways check it before they decide."""
        session, size = exchange.session, exchange.message.size
        is_quick = size <= QUICK_TO_JUDGE_BYTES and not may_parse_sql(session, request)
        call = None
        if size <= SHARED_COMMIT_BYTES:
            look = partial(calls.judge_if_usual, session, request)
            call = look() if is_quick else await asyncio.to_thread(look)
        if call and call.verdict.effect is Effect.ALLOW:
            order = budgets.locking_order(session)
            if admitted := await self.database.write_together(order, calls.admit_usual, call):
                return admitted
            call = None

        def judged() -> Call:
            if call and call.session.is_current():
                return call
            return calls.judge(self.sessions.current(session), request)

        if not (call or is_quick):  # Not in the turn to write, for which others queue.
            call = await self.database(judged)
        return await self.database.write(lambda: calls.admit(judged()))

    async def _wait(self, exchange: Exchange, held: calls.Held) -> Json:
        async def perform(approval: Decision) -> str:
            return wire.encode(await self._perform_approved(exchange, held.call, approval)).decode()

        async def keep_alive() -> None:
            # Clients reset their idle timers on progress, which must always increase.
            waiting = {"progress": time.time(), "message": "Waiting for a person, in the inbox."}
            await exchange.keep_alive()
            await exchange.notify(wire.PROGRESS, waiting)

        try:
            with exchange.stoppable(by_run=False):
                outcome = await self.waiting_room.outcome(
                    held.hold_id, perform, keep_alive, is_shared=not held.call.is_native
                )
        except Stopped as stopped:
            if stopped.on_purpose and not self.waiting_room.is_awaited(held.hold_id):
                await self.database.write(
                    ledger.cancel, held.hold_id, "The agent cancelled the call."
                )
            raise
        return (
            results.error(outcome.reason) if isinstance(outcome, NoResult) else wire.decode(outcome)
        )

    async def _perform_approved(self, exchange: Exchange, call: Call, approval: Decision) -> Json:
        if approval.kind == Question.name:
            answer = {"answered": True, "answer": approval.note, "by": approval.decided_by}
            return results.success(answer)
        try:
            admitted = await self.database.patiently(
                calls.admit_approved, self.sessions, call, approval
            )
            return await self._perform(admitted, exchange)
        except (Refusal, RpcError, Stopped) as error:
            return results.error(worded(error, exchange))

    async def _perform(self, admitted: calls.Admitted, exchange: Exchange) -> Json:
        call = admitted.call
        if call.is_native:
            return _answer_to_hook("allow", call)
        if call.tool.beside_agent:
            return _ticket_for(admitted)
        try:
            async with self.recording_failure(admitted, exchange):
                if admitted.target:
                    params = {"name": call.tool.upstream_name, "arguments": call.arguments}
                    result = await self.forward(admitted, exchange, "tools/call", params)
                else:
                    result = await run_builtin(
                        self.database, call.session, call.tool, call.arguments
                    )
        except (Refusal, ValidationError) as error:
            return await results.masked(results.error(worded(error, exchange)), call.masks)
        if result.get("isError"):
            await self._record(calls.record_failure, admitted, results.text_of(result))
        return await results.masked(result, call.masks)

    async def forward(
        self, admitted: calls.Admitted, exchange: Exchange, method: str, params: Json
    ) -> Json:
        assert admitted.target is not None
        if meta := exchange.message.meta_to_pass_on:
            params = params | {"_meta": meta}
        call = admitted.call
        listener = MaskedListener(exchange, call.masks)
        result = await self.forwarder.request(
            admitted.target, call.session.run, call.tool, method, params, listener
        )
        addresses.point_links_home(call.session, call.tool.server, result)
        return result

    @asynccontextmanager
    async def recording_failure(
        self, admitted: calls.Admitted, exchange: Exchange
    ) -> AsyncIterator[None]:
        """Around making an admitted call. If it fails or is cancelled, its audit row says so."""
        # An approved call's result is kept for a repeat, so it goes on if its client leaves.
        stoppable = exchange.stoppable(by_client=not admitted.approval)
        try:
            with nullcontext() if runs_on_a_thread(admitted.call.tool) else stoppable:
                yield
        except ToolChanged as changed:
            await self._record(calls.refuse_unsent, admitted, str(changed))
            raise CallRefused(admitted.call.tool, str(changed), changed.remedy) from None
        except NotSent as error:
            await self._record(calls.record_unsent_failure, admitted, str(error))
            raise
        except (Refusal, ValidationError) as error:
            await self._record(calls.record_failure, admitted, explain(error))
            raise
        except (RpcError, Stopped) as error:
            is_unsent = (
                isinstance(error, Stopped) and admitted.target and not exchange.is_on_its_way
            )
            record = calls.refuse_unsent if is_unsent else calls.record_failure
            await self._record(record, admitted, str(error))
            if isinstance(error, RpcError):
                said = await results.masked(error.as_json(), admitted.call.masks)
                raise RpcError(**said) from None
            raise

    async def _record(
        self, record: Callable[[calls.Admitted, str], None], admitted: calls.Admitted, why: str
    ) -> None:
        with suppress(Unavailable):  # The call is over, and the model needs to hear how it went.
            await self.database.write(record, admitted, why)

    async def _take_failure_report(self, session: Session, report: Json) -> Json:
        ticket_id, error = report.get("id"), report.get("error")
        if type(ticket_id) is not int or not isinstance(error, str):
            return results.error("Give the ticket's id and the error.")
        session = await self.database(self.sessions.current, session)
        try:
            await self.database.write(calls.record_relayed_failure, session, ticket_id, error)
        except Refusal as refusal:
            return results.error(str(refusal))
        return results.success({"recorded": True})


def worded(error: Exception, exchange: Exchange) -> str:
    """For the agent. A missing credential comes with a link for its person."""
    if isinstance(error, NeedsCredential):
        return NEEDS_CREDENTIAL.format(problem=error, link=_link(exchange, "connections"))
    return explain(error) if isinstance(error, ValidationError) else str(error)


def _link(exchange: Exchange, route: str, *args: object) -> str:
    page = exchange.session.run.workspace.url(route, *args)
    return (settings.PUBLIC_URL or exchange.origin) + page


def _answer_to_hook(effect: Literal["allow", "ask"], call: Call) -> Json:
    verdict = call.verdict
    reason = f"{verdict.rule}. {verdict.remedy}".strip() if verdict.by_rule else verdict.rule
    return results.success(dict(Answer(effect=effect, reason=reason)))


def _ticket_for(admitted: calls.Admitted) -> Json:
    """Tells the relay, which runs the tool's server beside the agent, to make the call."""
    tool = admitted.call.tool
    server, _, name = tool.name.partition(".")
    ticket = Ticket(
        id=admitted.event_id,
        server=server,
        tool=name,
        definition=dict(tool.definition),
        was_held=admitted.approval is not None,
        masks_results=tool.masks_results,
    )
    return results.success(dict(ticket))
