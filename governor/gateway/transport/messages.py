"""Reading one POST to `/mcp`, in either era of the protocol."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from agentsettings.common.depth import TOO_DEEP, is_too_deep
from capabilities.mcps import wire
from capabilities.mcps.wire import SESSION_HEADER, VERSION_HEADER, Json, RpcError

# A session id holds nothing but these marks and a random part, so any worker can read it.
ELICITATION_MARKS = {"form": "F", "url": "U"}
MAX_ID_LENGTH = 200


@dataclass(frozen=True, slots=True)
class Message:
    id: int | str | None
    """None for a notification."""
    method: str
    """Empty for a client's answer to a request of ours."""
    params: Json
    """For an answer, its whole body."""
    meta: Json
    headers: Mapping[str, str]
    is_stateless: bool
    size: int

    @property
    def client(self) -> str:
        """Tells apart the clients that share one run's token."""
        return self.headers.get(SESSION_HEADER, "")[:MAX_ID_LENGTH]

    @property
    def meta_to_pass_on(self) -> Json:
        """Without the keys that belong to this hop alone."""
        return {
            key: value
            for key, value in self.meta.items()
            if key != "progressToken" and not key.startswith(wire.RESERVED)
        }

    def can_elicit(self, mode: str) -> bool:
        if self.is_stateless:
            return mode in elicitation_modes(self.meta[wire.CAPABILITIES_KEY])
        return ELICITATION_MARKS.get(mode, "?") in self.client.partition(".")[0]

    def text(self, name: str) -> str:
        if isinstance(value := self.params.get(name), str):
            return value
        raise RpcError(wire.INVALID_PARAMS, f"“{name}” must be a string.")

    def object(self, name: str) -> Json:
        return _object(self.params, name)


class Malformed(Exception):
    def __init__(self, error: RpcError, request_id: int | str | None = None) -> None:
        self.error, self.request_id = error, request_id


def read(body: bytes, headers: Mapping[str, str]) -> Message:
    try:
        sent = wire.decode(body)
    except (RecursionError, ValueError):
        raise Malformed(RpcError(wire.PARSE_ERROR, "Parse error: this is not JSON.")) from None
    if not _is_message(sent):
        raise Malformed(RpcError(wire.INVALID_REQUEST, "Send one JSON-RPC 2.0 message."))
    request_id, method = sent.get("id"), sent.get("method", "")
    is_stateless = (
        headers.get(VERSION_HEADER, wire.HANDSHAKE_VERSIONS[0]) not in wire.HANDSHAKE_VERSIONS
    )
    try:
        params = _object(sent, "params") if method else sent
        if is_too_deep(meta := _object(params, "_meta")):
            raise RpcError(wire.INVALID_PARAMS, f"_meta: {TOO_DEEP}")
        is_stateless |= wire.VERSION_KEY in meta
        message = Message(request_id, method, params, meta, headers, is_stateless, len(body))
        if is_stateless and method and request_id is not None:
            _require_envelope(message)
    except RpcError as error:
        raise Malformed(error, request_id) from None
    return message


def require_mirrored(message: Message, schema: Any, arguments: Json) -> None:
    """A proxy may have routed by these headers, so they must say what the body says."""
    for header, text in wire.mirrored_arguments(schema, arguments):
        sent = message.headers.get(header)
        if wire.from_header(sent) != text or (sent is None) != (text is None):
            raise RpcError(wire.HEADER_MISMATCH, f"The {header} header does not match the body.")


def elicitation_modes(capabilities: Any) -> list[str]:
    declared = capabilities.get("elicitation") if isinstance(capabilities, dict) else None
    if not isinstance(declared, dict):
        return []
    return [mode for mode in ELICITATION_MARKS if mode in declared] or ["form"]


def _is_message(sent: Any) -> bool:
    if not isinstance(sent, dict) or sent.get("jsonrpc") != "2.0":
        return False
    if "id" in sent and (
        type(sent["id"]) not in (int, str) or len(str(sent["id"])) > MAX_ID_LENGTH
    ):
        return False
    if "method" in sent:
        return isinstance(sent["method"], str) and bool(sent["method"])
    return "id" in sent and ("result" in sent or "error" in sent)


def _object(holder: Json, name: str) -> Json:
    if (value := holder.get(name)) is None:
        return {}
    if isinstance(value, dict):
        return value
    raise RpcError(wire.INVALID_PARAMS, f"“{name}” must be an object.")


def _require_envelope(message: Message) -> None:
    meta, headers = message.meta, message.headers
    if missing := [key for key in (wire.VERSION_KEY, wire.CAPABILITIES_KEY) if key not in meta]:
        raise RpcError(wire.INVALID_PARAMS, f"_meta lacks {' and '.join(missing)}.")
    repeated = {VERSION_HEADER: meta[wire.VERSION_KEY], "mcp-method": message.method}
    if (name := message.params.get(wire.NAMED_BY.get(message.method, ""))) is not None:
        repeated["mcp-name"] = name
    for header, value in repeated.items():
        if header not in headers or wire.from_header(headers[header]) != value:
            raise RpcError(wire.HEADER_MISMATCH, f"The {header} header does not match the body.")
    if (requested := meta[wire.VERSION_KEY]) != wire.STATELESS_VERSION:
        versions = {"supported": [wire.STATELESS_VERSION], "requested": requested}
        raise RpcError(wire.UNSUPPORTED_VERSION, "Unsupported protocol version", versions)
