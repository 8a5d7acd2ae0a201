"""A run's connection to the server. The run goes on while the server cannot be reached."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any, Self

from agentsettings.client.api import Api, Refused, Unreachable
from agentsettings.common.characters import storable
from agentsettings.common.masks import mask
from governor.protocol.outcomes import REQUESTS_PER_BEAT, Line, Outcome, Request

BEAT_SECONDS = 1.0
QUIET_BEAT_SECONDS = 5
LINES_PER_BEAT = 20
LINE_LENGTH = 8_000
ANSWER_LENGTH = 100_000
DIFF_LENGTH = 500_000
PATIENCE_SECONDS = 30 * 60

Meter = Callable[[bool], list[Request]]
"""The requests made since it was last called. It is told whether the CLI has exited."""


class Link:
    """Inside its `with` block, it sends heartbeats, which carry the run's output and usage."""

    def __init__(self, api: Api, launch: dict[str, Any], show: Callable[[Line], None]) -> None:
        self.api, self.show = api, show
        self.run_id, self.token = launch["id"], launch["token"]
        self.is_interactive = launch["interactive"]
        self.is_delegated = launch.get("plan", {}).get("delegated", False)
        self.conversation: str | None = None
        self.stopped = threading.Event()
        """Set once the run should stop: it was interrupted here, or ended on the server."""
        self.refusal = ""
        """Which cap the run has reached, as of the last heartbeat."""
        self._unsent: list[Line] = []
        self._next_number = 0
        self._meter: Meter | None = None
        self._is_idle = False
        self._unreported: list[Request] = []
        self._next_request = 0
        self._sending = threading.Lock()
        self._closed = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._beat_until_closed, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()

    def say(self, line: Line, *, quietly: bool = False) -> None:
        text = self._tidy(line.text)
        self._unsent.append(Line(line.kind, _start_of(text, LINE_LENGTH)))
        if not quietly:
            self.show(Line(line.kind, text))

    @contextmanager
    def metering(self, meter: Meter) -> Iterator[None]:
        """Reports what the CLI uses, while it runs inside the block."""
        with self._sending:
            self._meter, self._is_idle = meter, False
        try:
            yield
        finally:
            self._is_idle = True
            self._read_meter()

    def flush(self) -> dict[str, Any]:
        """Sends all that is unsent, and returns what the server knows of the run."""
        while True:
            state: dict[str, Any] = self._patiently(self._beat)
            if not self._has_news():
                return state

    def post(self, action: str, body: dict[str, Any]) -> Any:
        return self._patiently(lambda: self.api.post(f"/runs/{self.run_id}/{action}", json=body))

    def fetch(self) -> dict[str, Any]:
        """The run as the server has it."""
        return dict(self._patiently(lambda: self.api.get(f"/runs/{self.run_id}")))

    def finish(self, outcome: Outcome) -> dict[str, Any]:
        """Returns the run as the server has it, which may have ended it first."""
        self.flush()
        texts = {
            "reason": _start_of(self._tidy(outcome.reason), 500),
            "answer": _start_of(self._tidy(outcome.answer), ANSWER_LENGTH),
            "diff": self._tidy(outcome.diff)[:DIFF_LENGTH],
            "pull_request_body": _start_of(self._tidy(outcome.pull_request_body), ANSWER_LENGTH),
        }
        try:
            return dict(self.post("finish", asdict(outcome) | texts))
        except Refused as refusal:
            if refusal.status != 409:
                raise
            return self.fetch()

    def _tidy(self, text: str) -> str:
        return storable(text).replace(self.token, "[redacted]")

    def _read_meter(self) -> None:
        with self._sending:
            if self._meter:
                self._unreported += self._meter(self._is_idle)

    def _has_news(self) -> bool:
        return bool(self._unsent or self._unreported)

    def _beat(self) -> dict[str, Any]:
        with self._sending:
            lines, requests = self._unsent[:LINES_PER_BEAT], self._unreported[:REQUESTS_PER_BEAT]
            body = {
                "first": self._next_number,
                "lines": list(map(asdict, lines)),
                "conversation": self.conversation,
                "first_request": self._next_request,
                "requests": list(map(asdict, requests)),
                "idle": self._is_idle,
            }
            state = self.api.post(f"/runs/{self.run_id}/heartbeat", json=body, timeout=15)
            del self._unsent[: len(lines)]
            self._next_number += len(lines)
            del self._unreported[: len(requests)]
            self._next_request += len(requests)
            self.refusal = state["refusal"]
        if state["status"] != "running":
            self.stopped.set()
        return dict(state)

    def _beat_until_closed(self) -> None:
        last = time.monotonic()
        while not self._closed.wait(BEAT_SECONDS):
            self._read_meter()
            if not self._has_news() and time.monotonic() - last < QUIET_BEAT_SECONDS:
                continue
            last = time.monotonic()
            try:
                self._beat()
            except Unreachable:
                continue
            except Refused as refusal:
                self.show(Line("notice", f"The server has disowned this run: {refusal.message}"))
                self.stopped.set()
                return

    def _patiently(self, send: Callable[[], Any]) -> Any:
        deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.5
        while True:
            try:
                return send()
            except Unreachable:
                if time.monotonic() > deadline:
                    raise
                if pause == 1:
                    self.show(Line("notice", "Waiting for the server to come back."))
                time.sleep(pause)
                pause = min(pause * 2, 15)


def _start_of(text: str, length: int) -> str:
    """Masked first, since the server would not know a credential that was cut in half."""
    return mask(text, by_name=False, shown=length)[:length]
