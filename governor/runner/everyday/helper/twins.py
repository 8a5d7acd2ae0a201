"""Answering an event once, though a client gives it to two of our hooks."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field

from governor.runner.everyday.helper.clock import Moment
from governor.runner.hooks.dialect import Json
from governor.runner.hooks.helper import KeepAlive

# Some clients run their hooks one after another.
TWIN_SECONDS = 5
KEEP_ALIVE_SECONDS = 10


@dataclass
class Event:
    key: Hashable
    hooks: set[Hashable]
    reply: Future[Json] = field(default_factory=Future)
    answered: Moment | None = None


class Twins:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._recent: list[Event] = []

    def once(
        self, key: Hashable, hook: Hashable, answer: Callable[[], Json], keep_alive: KeepAlive
    ) -> Json:
        """The same key from the same hook is a new event, so no repeat goes unjudged."""
        with self._lock:
            self._recent = [
                each
                for each in self._recent
                if not each.answered or each.answered.age < TWIN_SECONDS
            ]
            twin = next((e for e in self._recent if e.key == key and hook not in e.hooks), None)
            if twin:
                twin.hooks.add(hook)
            else:
                self._recent.append(event := Event(key, {hook}))
        if twin:
            while wait([twin.reply], KEEP_ALIVE_SECONDS).not_done:
                keep_alive()
            return twin.reply.result()
        try:
            event.reply.set_result(answer())
        except Exception as error:
            event.reply.set_exception(error)
        event.answered = Moment.now()
        return event.reply.result()
