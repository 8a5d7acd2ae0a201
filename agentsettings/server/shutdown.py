"""Stopping: work in hand gets time to finish, and requests that only wait are answered at once."""

import logging
import signal
import threading
from collections.abc import Callable
from contextvars import Context
from functools import partial
from types import FrameType

GRACE_SECONDS = 25

logger = logging.getLogger(__name__)

begun = threading.Event()


def watch_signals() -> None:
    """Sets `begun` on a signal. uvicorn itself says so only after every request has ended."""
    for number in (signal.SIGINT, signal.SIGTERM):
        if callable(stop_server := signal.getsignal(number)):
            signal.signal(number, partial(_begin, stop_server))


def _begin(stop_server: Callable, number: int, frame: FrameType | None) -> None:
    if not begun.is_set():
        begun.set()
        # The signal interrupted some request. An empty context keeps its id off this line.
        Context().run(logger.info, "Stopping. Requests under way have %s seconds.", GRACE_SECONDS)
    stop_server(number, frame)
