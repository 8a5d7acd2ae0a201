"""Which payloads a launched run has been given, so that a connected machine leaves them to it.

Both hooks fire for the launched CLI. Only the machine's fires for a client that its agent starts,
although that client inherits the same variables.
"""

import hashlib
import json
import threading
from collections import deque

from governor.runner.hooks.dialect import Dialect, Json

# A CLI starts both hooks together.
WAIT_SECONDS = 5
MOST_REMEMBERED = 1000


class Coverage:
    def __init__(self, program: str, dialect: Dialect) -> None:
        self.program, self.dialect = program, dialect
        self._news = threading.Condition()
        self._conversations: set[str] = set()
        self._strangers: set[str] = set()
        self._calls: deque[bytes] = deque(maxlen=MOST_REMEMBERED)

    def add(self, payload: Json) -> None:
        with self._news:
            self._conversations.add(str(payload.get("session_id")))
            self._calls.extend(filter(None, [self._call_in(payload)]))
            self._news.notify_all()

    def covers(self, client: str, payload: Json) -> bool:
        """Any client can take a conversation's id, so a call must be the very same one."""
        conversation, call = str(payload.get("session_id")), self._call_in(payload)

        def is_covered() -> bool:
            return call in self._calls if call else conversation in self._conversations

        with self._news:
            is_stranger = conversation in self._strangers - self._conversations
            if client != self.program or is_stranger:
                return False
            if not self._news.wait_for(is_covered, WAIT_SECONDS):
                self._strangers.add(conversation)
                return False
            return True

    def _call_in(self, payload: Json) -> bytes:
        if payload.get("hook_event_name") not in {self.dialect.before, self.dialect.after}:
            return b""
        return hashlib.sha256(json.dumps(payload, sort_keys=True).encode()).digest()
