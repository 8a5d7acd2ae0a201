"""Writing the reply to one HTTP request, in either era of the protocol."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version

from starlette.types import Send

from capabilities.mcps import wire
from capabilities.mcps.wire import Json
from governor.gateway.transport.messages import Message

SERVER_INFO = {"name": "agentsettings", "version": version("agentsettings")}
MISSING_CAPABILITY = -32021
# The stateless era also tells these errors by their HTTP status.
STATUS_OF = {
    wire.METHOD_NOT_FOUND: 404,
    wire.INVALID_PARAMS: 400,
    wire.HEADER_MISMATCH: 400,
    MISSING_CAPABILITY: 400,
}
CACHEABLE = {
    "server/discover", "tools/list", "prompts/list", "resources/list", "resources/templates/list",
    "resources/read",
}  # fmt: skip
AS_JSON = [(b"content-type", b"application/json")]
AS_STREAM = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-store, no-transform"),
    (b"x-accel-buffering", b"no"),
]


@dataclass(frozen=True)
class EncodedList:
    """A list in a result, whose entries are already JSON."""

    entries: list[bytes]


class Reply:
    """Plain JSON if the result is all that there is to send, and otherwise an event stream."""

    def __init__(self, send: Send, *, may_stream: bool) -> None:
        self._send, self.may_stream = send, may_stream
        self.headers: list[tuple[bytes, bytes]] = []
        self.is_streaming = self.has_ended = False

    async def event(self, message: Json | None) -> None:
        """None sends a comment, which keeps an idle connection open."""
        if self.may_stream and not self.has_ended:
            if not self.is_streaming:
                self.is_streaming = True
                await self._start(200, AS_STREAM)
            body = _framed(message) if message else b": waiting\n\n"
            await self._send({"type": "http.response.body", "body": body, "more_body": True})

    async def answer(self, request: Message, body: Json) -> None:
        """`body` has a `result` or an `error`."""
        status = 200
        if request.is_stateless and "result" in body:
            body = {"result": _in_envelope(request.method, body["result"])}
        elif request.is_stateless:
            if body["error"]["code"] == wire.RESOURCE_NOT_FOUND:  # That era dropped the code.
                body = {"error": body["error"] | {"code": wire.INVALID_PARAMS}}
            status = STATUS_OF.get(body["error"]["code"], 200)
        await self.end({"jsonrpc": "2.0", "id": request.id, **body}, status)

    async def end(self, message: Json | None, status: int = 200) -> None:
        if self.has_ended:
            return
        self.has_ended = True
        if self.is_streaming:
            body = _framed(message) if message else b""
        else:
            body = _encoded(message) if message else b""
            await self._start(status, [*AS_JSON, (b"content-length", b"%d" % len(body))])
        await self._send({"type": "http.response.body", "body": body})

    async def _start(self, status: int, headers: list[tuple[bytes, bytes]]) -> None:
        start = {"type": "http.response.start", "status": status, "headers": headers + self.headers}
        await self._send(start)


def notification(method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "method": method, "params": params}


def _framed(message: Json) -> bytes:
    return b"event: message\ndata: " + _encoded(message) + b"\n\n"


def _encoded(message: Json) -> bytes:
    match message:
        case {"result": dict(result)} if EncodedList in map(type, result.values()):
            return b"".join(_pieces(message))
    return wire.encode(message)


def _pieces(value: object) -> Iterator[bytes]:
    """They are joined once, because a page can be a megabyte."""
    if isinstance(value, EncodedList):
        yield from (b"[", b",".join(value.entries), b"]")
    elif isinstance(value, dict) and value:
        for number, (key, each) in enumerate(value.items()):
            yield from (b"," if number else b"{", wire.encode(key), b":", *_pieces(each))
        yield b"}"
    else:
        yield wire.encode(value)


def _in_envelope(method: str, result: Json) -> Json:
    meta = {**result.get("_meta", {}), wire.SERVER_INFO_KEY: SERVER_INFO}
    # Access can change at any moment, so nothing may be kept.
    caching = {"ttlMs": 0, "cacheScope": "private"} if method in CACHEABLE else {}
    return {"resultType": "complete", **result, **caching, "_meta": meta}
