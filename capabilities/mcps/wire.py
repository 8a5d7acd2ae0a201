"""The words of MCP that the gateway needs, as server and as client. Messages stay plain JSON."""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

Json = dict[str, Any]

# These begin with `initialize`, and may keep a session.
HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
# This has no handshake. Each request carries its version and capabilities in `_meta`.
STATELESS_VERSION = "2026-07-28"

SESSION_HEADER, VERSION_HEADER = "mcp-session-id", "mcp-protocol-version"

RESERVED = "io.modelcontextprotocol/"
VERSION_KEY = f"{RESERVED}protocolVersion"
CAPABILITIES_KEY = f"{RESERVED}clientCapabilities"
CLIENT_INFO_KEY = f"{RESERVED}clientInfo"
SERVER_INFO_KEY = f"{RESERVED}serverInfo"
LOG_LEVEL_KEY = f"{RESERVED}logLevel"
SUBSCRIPTION_KEY = f"{RESERVED}subscriptionId"

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
RESOURCE_NOT_FOUND = -32002
HEADER_MISMATCH = -32020
UNSUPPORTED_VERSION = -32022

PROGRESS, LOG = "notifications/progress", "notifications/message"
LOG_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")
# The parameter that a stateless request repeats in its `Mcp-Name` header.
NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}

ENCODED_HEADER = re.compile(r"=\?base64\?(.*)\?=")
SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
# An escaped backslash, a surrogate pair, or half of one.
ESCAPE = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.IGNORECASE)


class RpcError(Exception):
    """A JSON-RPC error: one that a server answered with, or one to answer a client with."""

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.code, self.message, self.data = code, message, data

    def as_json(self) -> Json:
        data = {} if self.data is None else {"data": self.data}
        return {"code": self.code, "message": self.message, **data}


def encode(message: Any) -> bytes:
    """On one line and in ASCII, so that even half of a surrogate pair survives."""
    return json.dumps(message, separators=(",", ":")).encode()


def decode(data: bytes | str) -> Any:
    """JSON has no NaN or infinity, and a client could not read one, so each becomes null."""
    return _DECODER.decode(data if isinstance(data, str) else data.decode("utf-8-sig", "replace"))


def whole_characters(text: str) -> str:
    """JSON with each half of a surrogate pair replaced, since many parsers refuse one."""
    if not SURROGATE.search(text):
        return text
    return ESCAPE.sub(lambda found: r"\ufffd" if found[1] else found[0], text)


def to_header(text: str) -> str:
    is_plain = text.isascii() and text.isprintable() and text == text.strip()
    if is_plain and not ENCODED_HEADER.fullmatch(text):
        return text
    return f"=?base64?{base64.b64encode(text.encode(errors='replace')).decode()}?="


def from_header(header: str | None) -> str | None:
    if header is None or not (encoded := ENCODED_HEADER.fullmatch(header)):
        return header
    try:
        return base64.b64decode(encoded[1], validate=True).decode()
    except ValueError:
        return None


def mirrored_arguments(schema: Any, arguments: Any) -> Iterator[tuple[str, str | None]]:
    """Each header that the tool's schema asks an argument to be repeated in, with its text."""
    properties = schema.get("properties") if isinstance(schema, Mapping) else None
    for name, inner in properties.items() if isinstance(properties, Mapping) else ():
        value = arguments.get(name) if isinstance(arguments, Mapping) else None
        if isinstance(inner, Mapping) and isinstance(header := inner.get("x-mcp-header"), str):
            text = json.dumps(value) if isinstance(value, int | float) else value
            yield f"mcp-param-{header.lower()}", text if isinstance(text, str) else None
        yield from mirrored_arguments(inner, value)


def _finite(number: str) -> float | None:
    return value if abs(value := float(number)) != float("inf") else None


_DECODER = json.JSONDecoder(parse_constant=lambda name: None, parse_float=_finite, strict=False)
