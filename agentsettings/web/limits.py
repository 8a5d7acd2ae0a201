"""Refusing a request that is too large or comes too often, before Django does any work for it."""

from collections import Counter
from collections.abc import Callable
from time import monotonic

from django.conf import settings
from django.template.defaultfilters import filesizeformat
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from agentsettings.common.errors import Refusal, Throttled, TooLarge

MAX_HEAD_BYTES = 64 * 1024


def with_bounded_rate(
    application: ASGIApp, per_minute: int, refuse: Callable[[Scope, Refusal], Response]
) -> ASGIApp:
    """Counts in memory, so it costs no query and each worker process counts for itself."""
    counts: Counter[int] = Counter()
    counted_minute = 0

    async def bounding(scope: Scope, receive: Receive, send: Send) -> None:
        nonlocal counted_minute
        minute, second = divmod(int(monotonic()), 60)
        if minute != counted_minute:
            counted_minute = minute
            counts.clear()
        counts[caller := hash(_caller(Request(scope)))] += 1
        if counts[caller] <= per_minute:
            await application(scope, receive, send)
            return
        reason = f"Too many requests: the limit is {per_minute:,} a minute. Try again in a minute."
        reply = refuse(scope, Throttled(reason))
        reply.headers["Retry-After"] = str(60 - second)
        await reply(scope, receive, send)

    return bounding


def with_bounded_body(
    application: ASGIApp,
    limit_for: Callable[[Request], int],
    refuse: Callable[[Scope, Refusal], ASGIApp],
) -> ASGIApp:
    """Django would store the whole body before it checked the size."""

    async def bounding(scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        limit, received = limit_for(request), 0

        async def receive_within_limit() -> Message:
            nonlocal received
            if int(request.headers.get("content-length", 0)) > limit:
                raise too_large(limit)
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise too_large(limit)
            return message

        try:
            await application(scope, receive_within_limit, send)
        except TooLarge as refusal:
            await refuse(scope, refusal)(scope, receive, send)

    return bounding


def limit_for_django(request: Request, *, upload: int | None = None) -> int:
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    return upload or settings.UPLOAD_MAX_SIZE


def too_large(limit: int) -> TooLarge:
    return TooLarge(f"That is too large to send: the limit is {filesizeformat(limit)}.")


class BoundedHeadProtocol(HttpToolsProtocol):
    """uvicorn's parser would collect a request's address and headers without end."""

    _head_bytes: int | None = 0
    """None while a body is arriving."""

    def data_received(self, data: bytes) -> None:
        if self._head_bytes is None:
            super().data_received(data)
            return
        room = MAX_HEAD_BYTES - self._head_bytes
        self._head_bytes += len(data[:room])
        super().data_received(data[:room])
        if self.transport.is_closing():
            return
        if self._head_bytes == MAX_HEAD_BYTES:
            self.send_400_response(f"The address and headers exceed {MAX_HEAD_BYTES // 1024} KB.")
        elif rest := data[room:]:
            self.data_received(rest)

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()


def _caller(request: Request) -> str | None:
    """The credential is not checked here. A made-up one gets its own count, but no access."""
    if words := request.headers.get("authorization", "").split():
        return words[-1]  # The token alone, however the scheme is spelt or spaced.
    session = request.cookies.get(settings.SESSION_COOKIE_NAME)
    return session or (request.client and request.client.host)
