"""What HTTP needs besides a message: the token, and the headers of the client's era."""

import secrets
from collections.abc import Iterable, Mapping
from typing import Any

from capabilities.mcps import wire
from capabilities.mcps.wire import Json
from governor.protocol.bridge import PROJECT_HEADER
from governor.runner.everyday.bridge.gateway import Route, Trip
from governor.runner.everyday.bridge.whereabouts import Whereabouts


class Router:
    def __init__(self) -> None:
        self.hello: Json | None = None
        """The client's `initialize`."""
        self.session_id = ""
        """It belongs to no run, so one serves all of this client's sessions."""
        self._schemas: dict[str, Any] = {}

    def route(
        self, where: Whereabouts, request: Json | None, more: Mapping[str, str] | None = None
    ) -> Route:
        """With no request, for the handshake era's stream."""
        headers = dict(more or {})
        if not where.token:
            headers[PROJECT_HEADER] = wire.to_header(where.project or "")
        plain = Route(where.url, where.token or where.credential, headers)
        if request and is_stateless(request):
            return plain._replace(headers=headers | self._repeated(request))
        if self.hello is None or (request and request["method"] == "initialize"):
            return plain
        if not self.session_id:  # The server was away when the client greeted it.
            (trip := Trip()).outcome(plain, self.hello)
            self.session_id = trip.session_id
        return plain._replace(headers=headers | {wire.SESSION_HEADER: self.session_id})

    def own(self, like: Json, method: str, params: Json) -> Json:
        """A request of the bridge's own, in the same era as one of the client's."""
        if is_stateless(like):
            meta = like["params"]["_meta"]
            params = params | {"_meta": {k: meta[k] for k in meta if k.startswith(wire.RESERVED)}}
        return {"id": f"bridge-{secrets.token_hex(8)}", "method": method, "params": params}

    def learn(self, tools: Iterable[Json]) -> None:
        self._schemas |= {tool["name"]: tool.get("inputSchema") for tool in tools}

    def _repeated(self, request: Json) -> dict[str, str]:
        """The stateless era repeats parts of a request in its headers."""
        method, params = request["method"], request["params"]
        name = params.get(wire.NAMED_BY.get(method))
        texts = {
            wire.VERSION_HEADER: params["_meta"][wire.VERSION_KEY],
            "mcp-method": method,
            "mcp-name": name,
        }
        if method == "tools/call":
            schema = self._schemas.get(name.replace(".", "__", 1))
            texts |= wire.mirrored_arguments(schema, params.get("arguments"))
        return {key: wire.to_header(text) for key, text in texts.items() if isinstance(text, str)}


def is_stateless(request: Json) -> bool:
    meta = request["params"].get("_meta")
    return isinstance(meta, dict) and wire.VERSION_KEY in meta


def completed(request: Json, result: Json) -> Json:
    """A result that the bridge makes itself, as the request's era wants it."""
    return {**result, "resultType": "complete"} if is_stateless(request) else result
