"""Keeping requests from using up PostgreSQL's connections. Django opens one for each request.

Django's connection pool would not do. Waiting pages would take the connections that the gateway
needs, and while the database is down each request would wait out the pool's timeout.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.core.handlers.asgi import ASGIRequest
from django.db import connection
from django.http import HttpRequest, HttpResponseBase

from agentsettings.web.middleware import Middleware
from agentsettings.web.refusals import refuse

REQUESTS_AT_ONCE = 10
WAIT_SECONDS = 60

_turn_from: ContextVar[threading.Semaphore | None] = ContextVar("turn_from", default=None)


class ConnectionLimitMiddleware(Middleware):
    """Requests take turns. The body has arrived by now, so a slow client holds up nobody."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        super().__init__(get_response)
        self.turns = threading.Semaphore(REQUESTS_AT_ONCE)

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if connection.vendor != "postgresql" or not isinstance(request, ASGIRequest):
            return self.get_response(request)
        if not self.turns.acquire(timeout=WAIT_SECONDS):
            return refuse(request, 503, "The server is too busy. Try again in a moment.")
        outer = _turn_from.set(self.turns)
        try:
            return self.get_response(request)
        finally:
            _turn_from.reset(outer)
            connection.close()
            self.turns.release()


@contextmanager
def stepping_aside() -> Iterator[None]:
    """Gives up the request's turn and connection while it waits for something else. Query nothing.

    Inside a transaction it must keep both.
    """
    turns = _turn_from.get()
    if turns is None or connection.in_atomic_block:
        yield
        return
    connection.close()
    held = _turn_from.set(None)
    turns.release()
    try:
        yield
    finally:
        turns.acquire()
        _turn_from.reset(held)
