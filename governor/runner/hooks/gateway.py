"""Asking the gateway about a call, over connections that are kept open."""

import json
import time
from collections.abc import Mapping
from typing import Any, cast

import httpx2

from governor.protocol.native import METHOD, Answer, Question
from governor.runner.hooks.dialect import Json
from governor.runner.hooks.helper import KeepAlive

# A held call is never silent for this long.
TIMEOUT = httpx2.Timeout(120, connect=10)
# For what the server answers at once.
SHORT_TIMEOUT = httpx2.Timeout(20, connect=10)
# Long enough for the server to restart.
PATIENCE_SECONDS = 60
UNCHECKED = "Refused, because the rules could not be checked."
NOT_UNDERSTOOD = "The server's reply was not understood."


class Gateway:
    def __init__(self, url: str, token: str) -> None:
        self.url = url
        self._http = httpx2.Client(
            headers={
                "Authorization": f"Bearer {token}",
                "Accept": "application/json, text/event-stream",
                "Content-Type": "application/json",
            },
            timeout=TIMEOUT,
            limits=httpx2.Limits(max_connections=None, keepalive_expiry=60),
            verify=not url.startswith("http://"),
        )

    def close(self) -> None:
        self._http.close()

    def judge(self, question: Question, keep_alive: KeepAlive) -> Answer:
        """Waits while a person is asked. With no answer from the server, it is a refusal."""
        request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": METHOD, "params": question})
        waited, pause = 0.0, 0.05

        def on_waiting() -> None:
            """The server is back, so its next restart gets the same patience."""
            nonlocal waited
            waited = 0
            keep_alive()

        while True:
            try:
                return _answer_in(self._post(request, on_waiting))
            except ValueError:  # As from a proxy's page.
                return _refusal(NOT_UNDERSTOOD)
            except httpx2.HTTPError as error:
                if waited >= PATIENCE_SECONDS:
                    return _refusal(f"The server cannot be reached ({type(error).__name__}).")
            keep_alive()
            time.sleep(pause)
            waited, pause = waited + pause, min(2 * pause, 5)

    def ask(self, method: str, params: Json, headers: Mapping[str, str] | None = None) -> Any:
        """For what the server answers at once. Raises OSError."""
        request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        try:
            reply = self._post(request, lambda: None, headers=headers, timeout=SHORT_TIMEOUT)
        except httpx2.HTTPError as error:
            raise OSError(f"The server cannot be reached ({type(error).__name__}).") from None
        except ValueError:
            raise OSError(NOT_UNDERSTOOD) from None
        match reply:
            case {"result": dict(result)}:
                return result
            case {"error": {"message": str(message)}}:
                raise OSError(message)
        raise OSError(NOT_UNDERSTOOD)

    def _post(self, request: str, keep_alive: KeepAlive, **options: Any) -> Any:
        with self._http.stream("POST", self.url, content=request, **options) as response:
            if response.is_server_error:
                response.raise_for_status()
            if response.status_code == 401:
                return {"error": {"message": "This run has ended, so stop working."}}
            if not response.headers.get("content-type", "").startswith("text/event-stream"):
                return json.loads(response.read())
            # Not `iter_lines`, which also splits at line breaks that JSON leaves as they are.
            unread = b""
            for chunk in response.iter_bytes():
                *lines, unread = (unread + chunk).split(b"\n")
                for line in lines:
                    if line.startswith(b"data:") and "id" in (message := json.loads(line[5:])):
                        return message
                keep_alive()
        raise httpx2.ReadError("The stream ended without an answer.")


def _answer_in(reply: Any) -> Answer:
    match reply:
        case {"result": {"effect": "allow" | "ask" | "deny", "reason": str()} as answer}:
            return cast(Answer, answer)
        case {"error": {"message": str(message)}}:
            return _refusal(message)
    return _refusal(NOT_UNDERSTOOD)


def _refusal(why: str) -> Answer:
    return {"effect": "deny", "reason": f"{UNCHECKED} {why}"}
