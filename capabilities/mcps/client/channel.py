"""JSON-RPC with one server: matching replies to requests, and passing on what it says meanwhile.

`http.py` and `stdio.py` carry the messages.
"""

import asyncio
import itertools
import logging
import random
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Coroutine, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from capabilities.mcps import wire
from capabilities.mcps.client.framing import EDGE_BYTES, MAX_MESSAGE_BYTES, Oversize, request_id_in
from capabilities.mcps.client.mending import mended_notice
from capabilities.mcps.client.targets import Listener, Target
from capabilities.mcps.wire import Json, RpcError
from capabilities.models import Health

ELICIT = "elicitation/create"
CANCELLED = "notifications/cancelled"
HANDSHAKES = {"initialize", "server/discover"}
REASONS_TO_REFUSE = {
    "sampling/createMessage": ": it calls no model",
    ELICIT: ": it cannot tell whose call the question belongs to",
}
MAX_WAITING_NOTICES = 1_000

logger = logging.getLogger(__name__)


class Failure(Exception):
    """A request got no answer. The text follows the server's name in a sentence."""

    def __init__(
        self,
        problem: str,
        health: Health = Health.UNREACHABLE,
        *,
        may_have_acted: bool = True,
        status: int = 0,
    ) -> None:
        super().__init__(problem)
        self.health, self.may_have_acted, self.status = health, may_have_acted, status


class CutOff(Failure):
    """The connection or the process ended while the request was under way."""


class SessionLost(Failure):
    """The server has forgotten our session, and so did not act on the request."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem, may_have_acted=False)


class TooLarge(Failure):
    def __init__(self) -> None:
        limit = MAX_MESSAGE_BYTES // 2**20
        super().__init__(f"sent a reply of over {limit} MB. Ask for less.", Health.HEALTHY)


class Tasks:
    """Work in the background, held on to until it ends."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._ended)
        return task

    async def finish(self, seconds: float) -> None:
        """Cancels whatever has not ended in time."""
        if self._running and seconds:
            await asyncio.wait(self._running, timeout=seconds)
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        error = None if task.cancelled() else task.exception()
        # What a server did wrong shows in the next call to it.
        if error and not isinstance(error, Failure | RpcError | TimeoutError):
            logger.error("Work for an MCP server failed", exc_info=error)


@dataclass(eq=False, slots=True)
class Call:
    """One request, through all its attempts. The gateway's own have no listener."""

    listener: Listener | None = None
    run_id: int | None = None
    writes: bool = False
    deadline: asyncio.Timeout | None = None
    headers: dict[str, str] = field(default_factory=dict)
    times_sent: int = 0
    reply_bytes: int = 0
    may_hold_secret: bool = False
    _pauses: int = 0
    _seconds_left: float = 0

    @contextmanager
    def clock_stopped(self) -> Iterator[None]:
        """While a person is answering."""
        now = asyncio.get_running_loop().time
        if self.deadline and not self._pauses:
            self._seconds_left = (self.deadline.when() or 0) - now()
            self._reschedule(None)
        self._pauses += 1
        try:
            yield
        finally:
            self._pauses -= 1
            if not self._pauses:
                self._reschedule(now() + self._seconds_left)

    def _reschedule(self, when: float | None) -> None:
        if self.deadline:
            with suppress(RuntimeError):  # The call has ended meanwhile.
                self.deadline.reschedule(when)


@dataclass(eq=False, slots=True)
class Pending:
    """One attempt at a call, which awaits its reply."""

    call: Call
    id: int
    method: str
    reply: asyncio.Future[Json | Failure]
    notices: deque[tuple[str, Json]] | None = None
    telling: asyncio.Task[None] | None = None
    questions: dict[str, asyncio.Task[Any]] = field(default_factory=dict)

    def settle(self, outcome: Json | Failure) -> None:
        if not self.reply.done():
            self.reply.set_result(outcome)


class Channel(ABC):
    probe_seconds = 0.5
    """How long `server/discover` is given, before the older handshake is tried as well."""
    is_local = True
    """The session is one process or one stream, so it cannot be used from another worker."""

    def __init__(self, target: Target, on_notice: Callable[[str, Json], None]) -> None:
        self.target, self.on_notice = target, on_notice
        self.version = self.session_id = ""
        self.is_open = True
        self.on_stray_question: Callable[[Any, Json], bool] = lambda *_: False
        """For one that belongs to no call here. It returns whether someone else may answer."""
        self.tasks = Tasks()
        self._pending: dict[str, Pending] = {}
        # Workers can share a session, and their ids must not meet in it.
        self._ids = itertools.count(random.randrange(2**30))

    @property
    def is_stateless(self) -> bool:
        return self.version == wire.STATELESS_VERSION

    @property
    def holds_state(self) -> bool:
        return self.is_local or bool(self.session_id)

    @abstractmethod
    async def open(self) -> None: ...

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def send(self, message: Json) -> None:
        """A notification, or a reply to the server's own request."""

    async def carry(self, message: Json, pending: Pending) -> None:
        """Sends a request. Its reply comes to `receive`, now or later."""
        await self.send(message)
        pending.call.times_sent += 1

    async def request(self, method: str, params: Json, call: Call) -> Any:
        """Raises `RpcError` if the server answers with one, and otherwise `Failure`."""
        number, sent_before = next(self._ids), call.times_sent
        if call.listener and call.listener.wants_progress:
            params = params | {"_meta": params.get("_meta", {}) | {"progressToken": number}}
        message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
        reply = asyncio.get_running_loop().create_future()
        pending = self._pending[str(number)] = Pending(call, number, method, reply)
        try:
            await self.carry(message, pending)
            outcome = await reply
            if pending.telling:
                await pending.telling
        except asyncio.CancelledError:
            if call.times_sent > sent_before and (reply.cancelled() or not reply.done()):
                self._withdraw(pending)
            raise
        finally:
            del self._pending[str(number)]
            for task in filter(None, [pending.telling, *pending.questions.values()]):
                task.cancel()
        if isinstance(outcome, Failure):
            raise outcome
        if outcome.get("error") is not None:
            raise self.error_in(outcome)
        return outcome.get("result")

    def receive(self, data: bytes | Oversize, origin: Pending | None = None) -> None:
        """`origin` is the request whose own HTTP reply brought this."""
        if isinstance(data, Oversize):
            if pending := origin or self._pending.get(request_id_in(data.head, data.tail)):
                pending.settle(TooLarge())
            return
        text = wire.whole_characters(data.decode("utf-8-sig", "replace"))
        messages = messages_in(text)
        if not messages and data.startswith(b"{"):
            named = request_id_in(data[:EDGE_BYTES], data[-EDGE_BYTES:])
            if pending := self._pending.get(named):
                pending.settle(Failure("sent a reply that is not valid JSON.", Health.HEALTHY))
        for message in messages:
            if isinstance(message.get("method"), str):
                self._hear(message, origin)
            elif "result" in message or "error" in message:
                number = message.get("id")
                if pending := origin if number is None else self._pending.get(_key(number)):
                    pending.call.reply_bytes += len(data)
                    pending.call.may_hold_secret |= self.target.may_be_in(text)
                    pending.settle(message)

    def error_in(self, message: Json) -> RpcError:
        said = self.target.redact(message["error"])
        error = said if isinstance(said, dict) else {"message": said}
        code, text = error.get("code"), error.get("message")
        return RpcError(
            code if type(code) is int else wire.INTERNAL_ERROR,
            text if isinstance(text, str) else wire.encode(said).decode(),
            error.get("data"),
        )

    def end(self, failure: Failure) -> None:
        self.is_open = False
        for pending in self._pending.values():
            pending.settle(failure)

    def last_words(self) -> str:
        return ""

    def _withdraw(self, pending: Pending) -> None:
        # Over HTTP, a stateless request is cancelled by closing it. A handshake cannot be.
        is_needed = self.is_local or not self.is_stateless
        if is_needed and self.is_open and pending.method not in HANDSHAKES:
            params = {"requestId": pending.id, "reason": "The caller stopped waiting."}
            self.tasks.start(self.send({"jsonrpc": "2.0", "method": CANCELLED, "params": params}))

    def _hear(self, message: Json, origin: Pending | None) -> None:
        method, params = message["method"], message.get("params")
        params = params if isinstance(params, dict) else {}
        if message.get("id") is not None:
            # A line of a log can look much like a request, and can be a copy of one of ours.
            ours = self._pending.get(_key(message["id"]))
            if "jsonrpc" in message and not (ours and ours.method == method):
                self.take_request(message["id"], method, params, origin)
        elif method == wire.PROGRESS:
            if pending := self._pending.get(_key(params.pop("progressToken", None))):
                self._tell(pending, method, params)
        elif method == wire.LOG:
            for pending in self._concerned(origin)[-1:]:
                self._tell(pending, method, params)
        elif method == CANCELLED:
            for pending in self._pending.values():
                if question := pending.questions.get(_key(params.get("requestId"))):
                    question.cancel()
        else:
            self.on_notice(method, params)

    def _concerned(self, origin: Pending | None) -> list[Pending]:
        """The calls that a message may belong to. None, unless they are all one run's."""
        if origin:
            return [origin] if origin.call.listener else []
        calls = [each for each in self._pending.values() if each.call.listener]
        return calls if self.holds_state and len({each.call.run_id for each in calls}) == 1 else []

    def _tell(self, pending: Pending, method: str, params: Json) -> None:
        """In order, and apart from the reading, so that a slow client holds up no other."""

        async def tell_all(listener: Listener) -> None:
            while notices:
                await listener.notify(*notices.popleft())

        if not (listener := pending.call.listener) or pending.reply.done():
            return
        if pending.notices is None:
            pending.notices = deque(maxlen=MAX_WAITING_NOTICES)
        notices = pending.notices
        notices.append((method, mended_notice(method, self.target.redact(params))))
        if not pending.telling or pending.telling.done():
            pending.telling = self.tasks.start(tell_all(listener))

    def take_request(
        self, number: Any, method: str, params: Json, origin: Pending | None = None
    ) -> None:
        answer: Json = {"jsonrpc": "2.0", "id": number}
        if method == ELICIT and (calls := self._concerned(origin)):
            if any(_key(number) in each.questions for each in calls):
                return
            asker = min(reversed(calls), key=lambda each: len(each.questions))
            asker.questions[_key(number)] = self.tasks.start(
                self._ask(answer, params, asker, calls)
            )
            return
        if method == ELICIT and not origin and self.on_stray_question(number, params):
            return
        if method == "ping":
            answer["result"] = {}
        else:
            answer["error"] = {
                "code": wire.METHOD_NOT_FOUND,
                "message": f"The server {why_refused(method)}",
            }
        self.tasks.start(self.send(answer))

    async def _ask(self, answer: Json, params: Json, asker: Pending, calls: list[Pending]) -> None:
        assert asker.call.listener
        answer["result"] = {"action": "cancel"}
        try:
            with ExitStack() as waiting:
                for each in calls:
                    waiting.enter_context(each.call.clock_stopped())
                answer["result"] = await asker.call.listener.elicit(self.target.redact(params))
        finally:
            asker.questions.pop(_key(answer["id"]), None)
            if self.is_open:
                self.tasks.start(self.send(answer))


def why_refused(method: object) -> str:
    """For a server's request that the gateway does not serve."""
    reason = REASONS_TO_REFUSE.get(str(method), "")
    return f"asked for {method!s:.100}, which the gateway refuses{reason}."


def messages_in(text: str) -> list[Json]:
    """None in a log line. A banner that lacks its line break may come before a reply."""
    start = 0 if text.lstrip(" \t\r\n").startswith("[{") else text.find("{")
    try:
        found = wire.decode(text[start:]) if start >= 0 else []
    except (ValueError, RecursionError):
        return []
    if start > 0 and text[:start].strip() and "method" in found:
        return []
    return [found] if isinstance(found, dict) else [one for one in found if isinstance(one, dict)]


def _key(number: Any) -> str:
    """Some servers echo the id 7 as "7", or as 7.0."""
    return str(number).removesuffix(".0")
