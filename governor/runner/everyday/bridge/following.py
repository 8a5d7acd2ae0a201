"""What a client hears unasked. It listens once, but the gateway's stream ends with each session.

So the bridge opens it again and again, and each time tells the client what changed in between.
"""

import time

from capabilities.mcps import wire
from capabilities.mcps.wire import Json
from governor.runner.everyday.bridge.gateway import Away, Hear, Refused, Trip
from governor.runner.everyday.bridge.lists import Lists
from governor.runner.everyday.bridge.routing import Router
from governor.runner.everyday.bridge.whereabouts import Locator, Whereabouts

PAUSE_SECONDS = 2
ACKNOWLEDGED = "notifications/subscriptions/acknowledged"
SET_LEVEL = "logging/setLevel"


class Follower:
    def __init__(self, locator: Locator, router: Router, lists: Lists, send: Hear) -> None:
        self.locator, self.router, self.lists, self.send = locator, router, lists, send
        self._followed: Whereabouts | None = None
        self._standing: dict[str, Json] = {}
        """The handshake era's subscriptions and log level, which each new stream needs again."""

    def ask_for(self, request: Json) -> Json:
        """For a request that stands. Clients set their log level before they have a session."""
        key = str(request["params"].get("uri", SET_LEVEL))
        self._standing.pop(key, None)
        try:
            where = self._followed or self.locator.session()
            outcome = Trip().outcome(self.router.route(where, request), request)
        except (Away, Refused):
            if request["method"] == "resources/subscribe":
                raise
            outcome = {"result": {}}
        if "result" in outcome and request["method"] != "resources/unsubscribe":
            self._standing[key] = request
        return outcome

    def follow(self, listen: Json | None, trip: Trip) -> Json:
        """Until it is cancelled. `listen` is the stateless era's request for it."""
        listener = _Listener(listen, self.send)
        last, refused_at, retry_at = None, 0.0, 0.0
        while not trip.is_cancelled:
            where = self.locator.now()
            has_changed, last = last not in (None, where), where
            if where.token and (has_changed or time.monotonic() > retry_at):
                try:
                    if error := self._stream(where, listener, trip):
                        return error
                    refused_at = 0.0
                except Away:
                    pass
                except Refused:  # The gateway audits each refusal, so the pauses double.
                    has_changed |= not refused_at
                    refused_at = refused_at or time.monotonic()
                    retry_at = 2 * time.monotonic() - refused_at
                self._followed = None
            listener.acknowledge()
            if has_changed or self.lists.is_behind:
                listener.tell_of(self.lists.changed(self.locator.now()))
            time.sleep(PAUSE_SECONDS)
        return {}

    def _stream(self, where: Whereabouts, listener: "_Listener", trip: Trip) -> Json | None:
        """Returns the gateway's error, if it will never take the client's request."""
        listen = listener.request
        for message in trip.messages(self.router.route(where, listen), listen):
            if not message:
                self._followed = where
                for request in self._standing.copy().values():
                    Trip().outcome(self.router.route(where, request), request)
            if message.get("method") == ACKNOWLEDGED:
                listener.acknowledge(message)
            elif "method" in message:
                self.send(message)
            elif listen and "error" in message and message.get("id") == listen["id"]:
                return {"error": message["error"]}
            if message.get("method") == ACKNOWLEDGED or not (message or listen):
                listener.tell_of(self.lists.changed(where))
        return None


class _Listener:
    def __init__(self, request: Json | None, send: Hear) -> None:
        self.request, self.send = request, send
        self.is_acknowledged = request is None
        self.kinds = {"tools", "prompts", "resources"}
        self.params: Json = {}
        if request:
            wanted = request["params"].get("notifications") or {}
            self.kinds = {kind for kind in self.kinds if wanted.get(f"{kind}ListChanged") is True}
            self.params = {"_meta": {wire.SUBSCRIPTION_KEY: request["id"]}}

    def acknowledge(self, gateways: Json | None = None) -> None:
        """Once. Without the gateway, only the lists can be promised."""
        if not self.is_acknowledged:
            self.is_acknowledged = True
            promised = {"notifications": {f"{kind}ListChanged": True for kind in self.kinds}}
            self.send(gateways or {"method": ACKNOWLEDGED, "params": self.params | promised})

    def tell_of(self, changed: set[str]) -> None:
        for kind in sorted(changed & self.kinds):
            self.send({"method": f"notifications/{kind}/list_changed", "params": self.params})
