"""Cutting a stream of bytes into messages, without ever holding more than one may take."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

MAX_MESSAGE_BYTES = 16 * 1024 * 1024
EDGE_BYTES = 200
BOM = b"\xef\xbb\xbf"

# A reply's id comes before or after its result, with at most the version beside it.
ID_FIRST = re.compile(
    rb'[^{]*\{\s*(?:"jsonrpc"\s*:\s*"2.0"\s*,\s*)?"id"\s*:\s*"?(\d+)"?\s*,(?!\s*"me)'
)
ID_LAST = re.compile(rb'"id"\s*:\s*"?(\d+)"?\s*(?:,\s*"jsonrpc"\s*:\s*"2.0"\s*)?\}\s*$')


@dataclass(frozen=True)
class Oversize:
    """Stands for a message that is too large: once when that shows, and again at its end."""

    head: bytes
    tail: bytes = b""


def request_id_in(head: bytes, tail: bytes) -> str:
    """From the edges of a reply that cannot be read whole. Empty if they do not show it."""
    found = ID_FIRST.match(head) or ID_LAST.search(tail)
    return found[1].decode() if found else ""


class Lines:
    def __init__(self) -> None:
        self._begun = bytearray()
        self._skipped_head: bytes | None = None

    def feed(self, chunk: bytes, room: int = MAX_MESSAGE_BYTES) -> Iterator[bytes | Oversize]:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            if not self._begun and self._skipped_head is None and len(end) <= room:
                yield end
                continue
            yield from self._add(end, room)
            line, head = bytes(self._begun), self._skipped_head
            self._begun, self._skipped_head = bytearray(), None
            yield line if head is None else Oversize(head, line)
        yield from self._add(rest, room)

    def _add(self, part: bytes, room: int) -> Iterator[Oversize]:
        self._begun += part
        if self._skipped_head is None and len(self._begun) > room:
            self._skipped_head = bytes(self._begun[:EDGE_BYTES])
            yield Oversize(self._skipped_head)
        if self._skipped_head is not None:
            self._begun = self._begun[-EDGE_BYTES:]


class Events:
    """Server-sent events. It yields each one's data, and `name` is then its type."""

    def __init__(self) -> None:
        self.name = self.last_id = ""
        self.retry_seconds: float | None = None
        self.restart()

    def restart(self) -> None:
        """For a new connection. An event that was cut off is dropped, with its id."""
        self._lines, self._data, self._id = Lines(), bytearray(), self.last_id
        self._skipped_head: bytes | None = None
        self._ended_in_cr = False

    def feed(self, chunk: bytes) -> Iterator[bytes | Oversize]:
        if self._ended_in_cr:
            chunk = chunk.removeprefix(b"\n")
        self._ended_in_cr = chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        for line in self._lines.feed(chunk, MAX_MESSAGE_BYTES - len(self._data)):
            if isinstance(line, Oversize):
                yield self._skip(line.head, line.tail)
            elif line:
                yield from self._take_field(line)
            else:
                data, self._data, self.last_id = bytes(self._data), bytearray(), self._id
                if data.strip() and self._skipped_head is None:
                    yield data
                self.name, self._skipped_head = "", None

    def _take_field(self, line: bytes) -> Iterator[Oversize]:
        field, _, value = line.removeprefix(BOM).partition(b":")
        if field == b"data":
            if self._skipped_head is not None or len(self._data) + len(value) > MAX_MESSAGE_BYTES:
                yield self._skip(value[:EDGE_BYTES], value[-EDGE_BYTES:])
            else:
                self._data += b"\n" if self._data else b""
                self._data += value.removeprefix(b" ")
        elif field == b"event":
            self.name = value.strip().decode(errors="replace")
        elif field == b"id":
            self._id = value.strip().decode(errors="replace")
        elif field == b"retry" and value.strip().isdigit():
            self.retry_seconds = float(value) / 1000

    def _skip(self, head: bytes, tail: bytes) -> Oversize:
        if self._skipped_head is None:
            self._skipped_head = bytes(self._data[:EDGE_BYTES]) or head
        self._data = bytearray()
        return Oversize(self._skipped_head, tail)


class Body:
    """An HTTP reply. Its first byte tells JSON from events, as Content-Type is often wrong."""

    def __init__(self, events: Events) -> None:
        self._events, self._held = events, bytearray()
        self.is_stream: bool | None = None

    def feed(self, chunk: bytes) -> Iterable[bytes | Oversize]:
        if self.is_stream is None and (start := chunk.lstrip(BOM + b" \t\r\n")[:1]):
            self.is_stream = start not in b"{["
        if self.is_stream:
            chunk, self._held = bytes(self._held) + chunk, bytearray()
            return self._events.feed(chunk)
        self._held += chunk
        return [Oversize(b"")] if len(self._held) > MAX_MESSAGE_BYTES else []

    def end(self) -> list[bytes | Oversize]:
        """The last event may lack its blank line. Its id is not kept, in case it was cut short."""
        if not self.is_stream:
            return [bytes(self._held)]
        last_id, rest = self._events.last_id, list(self._events.feed(b"\n\n"))
        self._events.last_id = last_id
        return rest
