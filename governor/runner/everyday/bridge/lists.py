"""The greeting and the lists. A client gets them even with no session, or with the server away."""

import hashlib
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from capabilities.mcps import wire
from capabilities.mcps.wire import Json
from governor.protocol.bridge import CAPABILITIES, LISTS
from governor.protocol.machines import SERVER_NAME
from governor.runner.everyday.bridge.gateway import Away, Refused, Trip
from governor.runner.everyday.bridge.routing import Router, completed, is_stateless
from governor.runner.everyday.bridge.whereabouts import Locator, Whereabouts

PATIENCE_SECONDS = 5
# A client asks five things as it starts. Only the first of them waits for a server that is away.
PAUSE_SECONDS = 1


class Lists:
    def __init__(self, locator: Locator, router: Router) -> None:
        self.locator, self.router = locator, router
        self.is_behind = False
        """The client has been given an answer while the server was away."""
        self._given: dict[bytes, tuple[Json, int]] = {}
        """Each page's request, and a hash of its answer."""
        self._away_until = 0.0

    def answer(self, request: Json) -> Json:
        if request["method"] == "initialize":
            self.router.hello = request
        outcome = self._outcome(self.locator.now(), request)
        if request["method"] in LISTS and "result" in outcome:
            self._given[_key(request)] = request, _hash(request, outcome)
        return outcome

    def changed(self, where: Whereabouts) -> set[str]:
        """Which of "tools", "prompts" and "resources" are no longer as the client has them."""
        self.is_behind, self._away_until, kinds = False, 0.0, set()
        for key, (request, before) in self._given.copy().items():
            if (now := _hash(request, self._outcome(where, request))) != before:
                self._given[key] = request, now
                kinds.add(request["method"].partition("/")[0])
        return kinds

    def _outcome(self, where: Whereabouts, request: Json) -> Json:
        if where.project is None:
            return {"result": _nothing_offered(request)}
        name = hashlib.sha256(wire.encode([where.credential, where.project]) + _key(request))
        file = self.locator.folder / "lists" / name.hexdigest()[:32]
        try:
            outcome = self._from_gateway(where, request)
        except Refused:
            outcome = {"result": _nothing_offered(request)}
        except Away:
            outcome = {"result": _recalled(file) or _nothing_offered(request)}
            self.is_behind = True
        if "result" in outcome:
            _keep(file, outcome["result"])
            self.router.learn(outcome["result"].get("tools", ()))
        return outcome

    def _from_gateway(self, where: Whereabouts, request: Json) -> Json:
        if time.monotonic() < self._away_until:
            raise Away
        trip = Trip(PATIENCE_SECONDS)
        try:
            outcome = trip.outcome(self.router.route(where, request), request)
        except Away:
            self._away_until = time.monotonic() + PAUSE_SECONDS
            raise
        self.router.session_id = trip.session_id or self.router.session_id
        return outcome


def _nothing_offered(request: Json) -> Json:
    """It leaves the client ready to hear of more."""
    method, about = request["method"], {"name": SERVER_NAME, "version": "0"}
    if method == "initialize":
        asked, known = request["params"].get("protocolVersion"), wire.HANDSHAKE_VERSIONS
        version = asked if asked in known else known[-1]
        return {"protocolVersion": version, "serverInfo": about, "capabilities": CAPABILITIES}
    result: Json = {"supportedVersions": [wire.STATELESS_VERSION], "capabilities": CAPABILITIES}
    if method in LISTS:
        result = {LISTS[method]: []}
    if is_stateless(request):
        result |= {"ttlMs": 0, "cacheScope": "private", "_meta": {wire.SERVER_INFO_KEY: about}}
    return completed(request, result)


def _key(request: Json) -> bytes:
    asked = map(request["params"].get, ("protocolVersion", "cursor"))
    return wire.encode([request["method"], is_stateless(request), *asked])


def _hash(request: Json, outcome: Json) -> int:
    return hash(wire.encode(outcome.get("result", {}).get(LISTS[request["method"]])))


def _keep(file: Path, result: Json) -> None:
    """Other bridges read the same files, so each is replaced whole."""
    content = wire.encode(result)
    with suppress(OSError):
        if not file.exists() or file.read_bytes() != content:
            file.parent.mkdir(mode=0o700, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as draft:
                draft.write(content)
            Path(draft.name).replace(file)


def _recalled(file: Path) -> Json | None:
    with suppress(OSError, ValueError):
        if isinstance(result := wire.decode(file.read_bytes()), dict):
            return result
    return None
