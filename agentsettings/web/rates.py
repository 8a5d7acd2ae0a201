"""Stopping a runaway client before its request costs a query. Each worker counts for itself."""

from collections import Counter
from collections.abc import Callable
from time import monotonic

from django.conf import settings
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from agentsettings.errors import Refusal, Throttled


def with_bounded_rate(
    application: ASGIApp, per_minute: int, refuse: Callable[[Scope, Refusal], Response]
) -> ASGIApp:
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


def _caller(request: Request) -> str | None:
    """Unchecked: a made-up credential gets its own count, but opens nothing."""
    if words := request.headers.get("authorization", "").split():
        return words[-1]  # The token alone, however the scheme is spelt or spaced.
    session = request.cookies.get(settings.SESSION_COOKIE_NAME)
    return session or (request.client and request.client.host)
