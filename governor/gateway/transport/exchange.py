"""One request's way back to its client: notifications, questions, and at last the result."""

import asyncio
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeGuard

from django.core import signing
from django.core.cache import cache
from starlette.types import Receive

from agentsettings.common.errors import Unavailable
from capabilities.mcps import wire
from capabilities.mcps.wire import Json, RpcError
from governor.gateway.sessions import Session
from governor.gateway.transport import mailbox
from governor.gateway.transport.mailbox import Mailbox
from governor.gateway.transport.messages import Message
from governor.gateway.transport.reply import Reply, notification

KEEP_ALIVE_SECONDS = 15.0
# Most requests are answered sooner than this, and so never pay for watching their connection.
WATCH_AFTER_SECONDS = 0.1
MINUTES_TO_ANSWER = 10
SECONDS_TO_FIND_CALL = 8
MAX_ANSWER_BYTES = 256 * 1024
UNANSWERED = {"action": "cancel"}
CALL_GONE = "The call that asked is no longer waiting: outcome unknown."


class Stopped(Exception):
    """The client, or its run, no longer wants the result."""

    def __init__(self, why: str, *, on_purpose: bool = False) -> None:
        super().__init__(why)
        self.on_purpose = on_purpose
        """False if the client may only have timed out, and be about to ask again."""


class Exchange:
    def __init__(
        self,
        message: Message,
        session: Session,
        origin: str,
        reply: Reply,
        receive: Receive,
        mail: Mailbox,
    ) -> None:
        self.message, self.session, self.reply = message, session, reply
        self.origin = origin
        """The address that the client reached us at."""
        self.wants_progress = "progressToken" in message.meta
        self.is_on_its_way = False
        self._receive, self._mail, self._run_id = receive, mail, session.run.pk
        self._stop: Stopped | None = None
        self._interrupt: Callable[[Stopped], None] | None = None
        self._watcher: asyncio.Task | None = None
        self._one_question_at_a_time = asyncio.Lock()
        self._least_log_level: str | None = None
        self._ticket: str | None = None
        """Set once a stateless client has been asked a question. See `_ask_by_result`."""

    @property
    def log_level(self) -> str | None:
        """The least level to ask a server for. None if the client wants no logs."""
        if not self.message.is_stateless:
            return wire.LOG_LEVELS[0]
        level = self.message.meta.get(wire.LOG_LEVEL_KEY)
        return level if level in wire.LOG_LEVELS else None

    async def notify(self, method: str, params: Json) -> None:
        if self._ticket:
            await self._pass_to_retry({"method": method, "params": params})
        elif method == wire.PROGRESS and self.wants_progress:
            token = self.message.meta["progressToken"]
            await self.reply.event(notification(method, params | {"progressToken": token}))
        elif method != wire.PROGRESS and (method != wire.LOG or await self._wants_log(params)):
            await self.reply.event(notification(method, params))

    async def keep_alive(self) -> None:
        # A held call's result must not count as delivered to a client that has already left.
        self._start_watching()
        await (self._pass_to_retry({}) if self._ticket else self.reply.event(None))

    async def elicit(self, params: Json, key: str = "question") -> Json:
        """Puts a server's question to the client. Where nobody can answer, it is cancelled.

        `key` is the question's name, if a stateless server gave it one.
        """
        if not self.message.can_elicit(str(params.get("mode", "form"))):
            return UNANSWERED
        ask = self._ask_by_result if self.message.is_stateless else self._ask_by_request
        async with self._one_question_at_a_time:
            with suppress(TimeoutError, Unavailable):
                async with asyncio.timeout(MINUTES_TO_ANSWER * 60):
                    answer = await ask(params, key)
                    return answer if _is_answer(answer) else UNANSWERED
        return UNANSWERED

    async def finish(self, outcome: Json | RpcError) -> None:
        body = (
            {"error": outcome.as_json()} if isinstance(outcome, RpcError) else {"result": outcome}
        )
        await (self._pass_to_retry(body) if self._ticket else self.reply.answer(self.message, body))

    @contextmanager
    def stoppable(self, *, by_client: bool = True, by_run: bool = True) -> Iterator[None]:
        """Raises `Stopped` if the client cancels or hangs up, or if the run ends.

        Outside this block, none of those interrupts the request.
        """
        task = asyncio.current_task()
        reasons: list[Stopped] = []
        assert task is not None

        def interrupt(why: Stopped) -> None:
            if not reasons:
                task.cancel()
            reasons.append(why)

        def read_news(news: Json) -> None:
            if by_run and news["token"] != self.session.run.token_digest:
                interrupt(Stopped("The run has ended.", on_purpose=True))

        if by_client:
            if self._stop:
                raise self._stop
            self._interrupt = interrupt
        try:
            with self._mail.reading(self._run_id, mailbox.NEWS, read_news):
                yield
        except asyncio.CancelledError:
            if reasons and task.uncancel() == 0:
                raise reasons[0] from None
            raise
        finally:
            if by_client:
                self._interrupt = None

    def stop(self, why: Stopped) -> None:
        """The client no longer wants the result."""
        if self._stop is None:
            self._stop = why
            if self._interrupt:
                self._interrupt(why)

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Listens for the client cancelling the request, or hanging up."""
        timer = asyncio.get_running_loop().call_later(WATCH_AFTER_SECONDS, self._start_watching)
        address = cancel_address(self.message.client, self.message.id)
        try:
            with self._mail.reading(self._run_id, address, self._cancelled):
                yield
        finally:
            timer.cancel()
            if self._watcher:
                self._watcher.cancel()

    async def carry_on(self) -> Json:
        """For a stateless client's retry. It brings the answer, and takes over the call's reply."""
        try:
            ticket = self._signer.unsign(self.message.text("requestState"))
        except (signing.BadSignature, UnicodeError):
            raise RpcError(wire.INVALID_PARAMS, "This requestState is not one of ours.") from None
        if self.message.size > MAX_ANSWER_BYTES:
            raise RpcError(wire.INVALID_PARAMS, f"An answer may have {MAX_ANSWER_BYTES:,} bytes.")
        answer = {"answers": self.message.object("inputResponses")}
        with self._mail.queue(self._run_id, _reply_address(ticket)) as letters:
            await self._mail.post(self._run_id, answer_address(ticket), answer)
            try:
                with self.stoppable():
                    return await self._relay(letters)
            except Stopped:
                await self._mail.post(self._run_id, _reply_address(ticket) + " closed", {})
                raise

    async def _relay(self, letters: asyncio.Queue[Json]) -> Json:
        patience: float = SECONDS_TO_FIND_CALL
        while True:
            try:
                letter = await asyncio.wait_for(letters.get(), patience)
            except TimeoutError:
                raise RpcError(wire.INVALID_PARAMS, CALL_GONE) from None
            patience = 3 * KEEP_ALIVE_SECONDS
            if "error" in letter:
                raise RpcError(**letter["error"])
            if "result" in letter:
                return dict(letter["result"])
            if "method" in letter:
                await self.notify(letter["method"], letter["params"])

    async def _ask_by_request(self, params: Json, key: str) -> Json:
        if not self.reply.may_stream:
            return UNANSWERED
        with self._awaiting_answer() as (ticket, letters):
            if params.get("mode") == "url":  # Only this era requires the id.
                params = {"elicitationId": ticket, **params}
            await self.reply.event({"id": ticket, **notification("elicitation/create", params)})
            return await letters.get()

    async def _ask_by_result(self, params: Json, key: str) -> Json:
        """The question ends this HTTP request, and the client repeats it with the answer.

        The call goes on here meanwhile, so it is sent, charged and audited once. From now on,
        what it has to say goes through the mailbox to that repeat, in `carry_on`.
        """
        given = self.message.params.get("inputResponses")
        answer = given.pop(key, None) if isinstance(given, dict) else None
        while not _is_answer(answer):
            with self._awaiting_answer() as (ticket, letters):
                await self.finish(
                    {
                        "resultType": "input_required",
                        "inputRequests": {key: {"method": "elicitation/create", "params": params}},
                        "requestState": self._signer.sign(ticket),
                    }
                )
                self._ticket = ticket
                if self._watcher:
                    self._watcher.cancel()
                if not (letter := await letters.get()):
                    return UNANSWERED
            self._watcher = asyncio.create_task(self._watch_retry(ticket))
            answers = letter.get("answers")
            answer = answers.get(key) if isinstance(answers, dict) else None
        return answer

    @contextmanager
    def _awaiting_answer(self) -> Iterator[tuple[str, asyncio.Queue[Json]]]:
        """A new ticket, and what arrives for it. An empty letter means that no answer will."""
        ticket = secrets.token_urlsafe(16)
        with (
            self._mail.queue(self._run_id, answer_address(ticket)) as letters,
            self._mail.reading(self._run_id, mailbox.STOPPING, letters.put_nowait),
        ):
            yield ticket, letters

    @property
    def _signer(self) -> signing.Signer:
        return signing.Signer(salt=f"question of run {self._run_id}")

    async def _pass_to_retry(self, letter: Json) -> None:
        with suppress(Unavailable):
            await self._mail.post(self._run_id, _reply_address(str(self._ticket)), letter)

    def _start_watching(self) -> None:
        if self._watcher is None:
            self._watcher = asyncio.create_task(self._watch_connection())

    async def _watch_connection(self) -> None:
        while not self.reply.has_ended:
            with suppress(TimeoutError):
                heard = await asyncio.wait_for(self._receive(), KEEP_ALIVE_SECONDS)
                if heard["type"] == "http.disconnect" and not self.reply.has_ended:
                    self.stop(Stopped("The client hung up."))
                    return
            await self.reply.event(None)

    async def _watch_retry(self, ticket: str) -> None:
        def hang_up(_: Json) -> None:
            self.stop(Stopped("The client hung up."))

        with self._mail.reading(self._run_id, _reply_address(ticket) + " closed", hang_up):
            while True:
                await self.keep_alive()
                await asyncio.sleep(KEEP_ALIVE_SECONDS)

    def _cancelled(self, notice: Json) -> None:
        self.stop(Stopped("The client cancelled it.", on_purpose=not notice["timed_out"]))

    async def _wants_log(self, params: Json) -> bool:
        if self._least_log_level is None and not self.message.is_stateless:
            with suppress(Unavailable):
                key = log_level_key(self._run_id, self.message.client)
                self._least_log_level = await self._mail.database(cache.get, key, self.log_level)
        least, level = self._least_log_level or self.log_level, params.get("level")
        return least is not None and level in wire.LOG_LEVELS[wire.LOG_LEVELS.index(least) :]


def cancel_address(client: str, request_id: object) -> str:
    return f"cancel {client} {request_id!r}"


def answer_address(ticket: object) -> str:
    return f"answer {ticket}"


def log_level_key(run_id: int, client: str) -> str:
    return f"log-level:{run_id}:{client.encode().hex()[:100]}"


def _reply_address(ticket: str) -> str:
    return f"reply {ticket}"


def _is_answer(sent: object) -> TypeGuard[Json]:
    return isinstance(sent, dict) and sent.get("action") in ("accept", "decline", "cancel")
