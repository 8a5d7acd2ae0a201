"""`/mcp`: checks the run's token, reads the message, and hands it to what answers it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import lru_cache, partial

from django.conf import settings
from django.http.request import split_domain_port, validate_host
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from agentsettings.common.errors import Forbidden, Refusal
from agentsettings.web.limits import with_bounded_body, with_bounded_rate
from capabilities.mcps import wire
from capabilities.mcps.wire import Json, RpcError
from governor.gateway.challenge import challenge
from governor.gateway.database import Database
from governor.gateway.methods import listing, native, skills
from governor.gateway.methods.offers import Offers
from governor.gateway.methods.streams import Streams
from governor.gateway.methods.tools import ToolCalls
from governor.gateway.sessions import Session, Sessions, Unauthenticated
from governor.gateway.transport import messages
from governor.gateway.transport.exchange import (
    MAX_ANSWER_BYTES,
    Exchange,
    Stopped,
    answer_address,
    cancel_address,
)
from governor.gateway.transport.mailbox import Mailbox
from governor.gateway.transport.messages import Message
from governor.gateway.transport.reply import Reply
from governor.protocol import bridge, relay
from governor.protocol.native import METHOD as JUDGE
from governor.protocol.skills import CONTENTS, LAUNCHER_HEADER, OFFER, USE

MAX_REQUEST_BYTES = 4 * 1024 * 1024
# A cancellation that found nothing must not wait around for a later request with the same id.
CANCELLATION_SECONDS = 5

logger = logging.getLogger(__name__)


class BadRequest(Refusal):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Gateway:
    def __init__(self) -> None:
        self.database, self.sessions = Database(), Sessions()
        self.mailbox = Mailbox(self.database)
        self.tool_calls = ToolCalls(self.database, self.sessions)
        offers = Offers(self.tool_calls)
        self.streams = streams = Streams(offers, self.sessions, self.mailbox)
        in_both_eras: dict[str, Callable[[Exchange], Awaitable[Json]]] = {
            "tools/list": listing.list_tools,
            "tools/call": self.tool_calls.call_tool,
            "prompts/list": listing.list_prompts,
            "prompts/get": offers.get_prompt,
            "resources/list": offers.list_resources,
            "resources/templates/list": offers.list_resources,
            "resources/read": offers.read_resource,
            "completion/complete": offers.complete,
            bridge.BESIDE: listing.list_beside,
            JUDGE: partial(native.judge, self.tool_calls),
            OFFER: partial(skills.offer, self.database),
            CONTENTS: partial(skills.contents, self.database),
            USE: partial(skills.use, self.database),
        }
        self._stateless_methods = in_both_eras | {
            "server/discover": listing.discover,
            "subscriptions/listen": streams.listen,
        }
        self._handshake_methods = in_both_eras | {
            "initialize": listing.initialize,
            "ping": listing.ping,
            "logging/setLevel": streams.set_log_level,
            "resources/subscribe": streams.subscribe,
            "resources/unsubscribe": streams.unsubscribe,
        }

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            async with (
                self.tool_calls.forwarder.running(),
                self.tool_calls.waiting_room.running(),
                self.mailbox.running(),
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
        headers = _headers_of(scope)
        reply = Reply(send, may_stream="text/event-stream" in headers.get("accept", ""))
        try:
            await self._answer(scope, headers, receive, reply)
        except messages.Malformed as malformed:
            error = malformed.error.as_json()
            await reply.end({"jsonrpc": "2.0", "id": malformed.request_id, "error": error}, 400)
        except Refusal as refusal:
            await _refuse(scope, refusal)(scope, receive, send)

    async def _answer(
        self, scope: Scope, headers: Mapping[str, str], receive: Receive, reply: Reply
    ) -> None:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise Unauthenticated
        remembered = self.sessions.remembered(token := token.strip())
        if (project := wire.from_header(headers.get(bridge.PROJECT_HEADER))) is not None:
            session = await self.database(self.sessions.before_its_run, token, project)
        elif LAUNCHER_HEADER in headers:
            session = await self.database(self.sessions.before_its_agent, token)
        else:
            session = remembered or await self.database(self.sessions.for_token, token)
        _require_acceptable(scope["method"], headers)
        if scope["method"] == "POST":
            if (body := await _body(receive)) is None:
                return
            message = messages.read(body, headers)
        else:
            message = Message(None, scope["method"], {}, {}, headers, is_stateless=False, size=0)

        _require_open_to_sender(message.method, headers, is_machine=project is not None)

        # A tool call checks its session in the same visit to the database that admits it.
        is_call = message.method in {"tools/call", JUDGE} and "requestState" not in message.params
        if remembered and not is_call:
            session = await self.database(self.sessions.for_token, token)
        if (relayed := headers.get(relay.HEADER)) is not None:
            session = replace(session, relay=frozenset(relayed.split(",")))
        origin = f"{scope['scheme']}://{headers['host']}"
        exchange = Exchange(message, session, origin, reply, receive, self.mailbox)

        if scope["method"] == "GET":
            await self.streams.stream(exchange)
        elif message.method and message.id is not None:
            await self._answer_request(exchange)
        else:
            await self._take_note(message, session)
            await reply.end(None, 202)

    async def _answer_request(self, exchange: Exchange) -> None:
        message = exchange.message
        methods = self._stateless_methods if message.is_stateless else self._handshake_methods
        try:
            if (handler := methods.get(message.method)) is None:
                raise RpcError(wire.METHOD_NOT_FOUND, "Method not found")
            is_retry = message.is_stateless and "requestState" in message.params
            with exchange.watched():
                result = await (exchange.carry_on() if is_retry else handler(exchange))
        except RpcError as error:
            await exchange.finish(error)
        except Stopped as stopped:
            await exchange.finish(RpcError(wire.INTERNAL_ERROR, str(stopped)))
        except Refusal as refusal:
            if exchange.reply.is_streaming or exchange.reply.has_ended:
                await exchange.finish(RpcError(wire.INTERNAL_ERROR, str(refusal)))
            else:
                raise
        except Exception:
            logger.exception("The gateway could not answer %s", message.method)
            await exchange.finish(RpcError(wire.INTERNAL_ERROR, "Internal server error"))
        else:
            await exchange.finish(result)

    async def _take_note(self, message: Message, session: Session) -> None:
        """Passes a cancellation, or the answer to a question, to the request that it is for."""
        run_id, params = session.run.pk, message.params
        # A stateless client cancels by hanging up. Its ids could be another client's too.
        if message.method == "notifications/cancelled" and not message.is_stateless:
            address = cancel_address(message.client, params.get("requestId"))
            reason = str(params.get("reason")).lower()
            notice = {"timed_out": "timed out" in reason or "timeout" in reason}
            await self.mailbox.post(run_id, address, notice, seconds=CANCELLATION_SECONDS)
        elif not message.method:
            answer = params.get("result")
            if not isinstance(answer, dict) or message.size > MAX_ANSWER_BYTES:
                answer = {}
            await self.mailbox.post(run_id, answer_address(message.id), answer)


def _headers_of(scope: Scope) -> dict[str, str]:
    """A repeated header is joined, so that it matches nothing that it is compared with."""
    headers: dict[str, str] = {}
    for raw_name, raw_value in scope["headers"]:
        name, value = raw_name.decode("latin-1"), raw_value.decode("latin-1").strip(" \t")
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


def _require_acceptable(method: str, headers: Mapping[str, str]) -> None:
    """Django's host check does not cover this route, and a web page must not reach it."""
    if not _is_ours(headers.get("host", "")):
        raise BadRequest(421, "This server does not answer to that Host.")
    if "origin" in headers and not _is_ours(headers["origin"].partition("://")[2]):
        raise Forbidden("Requests from that Origin are refused.")
    if method == "POST":
        if not headers.get("content-type", "").lower().startswith("application/json"):
            raise BadRequest(400, "Send the message as application/json.")
    elif method != "GET" or "text/event-stream" not in headers.get("accept", ""):
        raise BadRequest(405, "This is an MCP endpoint. Use POST.")


def _require_open_to_sender(method: str, headers: Mapping[str, str], *, is_machine: bool) -> None:
    if is_machine and method not in bridge.BEFORE_A_SESSION:
        raise Forbidden("A machine's credential can only list what a session would get.")
    if LAUNCHER_HEADER in headers and method not in {OFFER, CONTENTS}:
        raise Forbidden("A launcher can only fetch its run's skills.")


@lru_cache(64)
def _is_ours(host: str) -> bool:
    domain, _ = split_domain_port(host)
    return bool(domain) and validate_host(domain, settings.ALLOWED_HOSTS)


async def _body(receive: Receive) -> bytes | None:
    """None if the client hung up first."""
    chunks = []
    while (part := await receive())["type"] == "http.request":
        chunks.append(part.get("body", b""))
        if not part.get("more_body"):
            return b"".join(chunks)
    return None


def _refuse(scope: Scope, refusal: Refusal) -> JSONResponse:
    """`detail` matches the API; MCP clients show `error.message`."""
    reason, headers = str(refusal), {"Allow": "GET, POST"} if refusal.status == 405 else {}
    if refusal.status == 401:
        sent = _headers_of(scope)
        host = sent.get("host", "")
        origin = settings.PUBLIC_URL or (f"{scope['scheme']}://{host}" if _is_ours(host) else None)
        reason, headers["WWW-Authenticate"] = challenge(
            sent.get("authorization", ""), origin, reason
        )
    error = {"code": wire.INVALID_REQUEST, "message": reason}
    body = {"jsonrpc": "2.0", "id": None, "error": error, "detail": reason}
    return JSONResponse(body, refusal.status, headers)
