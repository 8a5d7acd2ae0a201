"""What becomes of each message from the client. Each request has a thread of its own."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, cast

from capabilities.mcps import wire
from capabilities.mcps.wire import Json, RpcError
from governor.protocol.bridge import BESIDE, GREETINGS, LISTS, Beside
from governor.protocol.relay import HEADER, REPORT_FAILURE
from governor.runner.everyday.bridge.following import Follower
from governor.runner.everyday.bridge.gateway import Away, Hear, Lost, Refused, Route, Trip, tell
from governor.runner.everyday.bridge.lists import Lists
from governor.runner.everyday.bridge.routing import Router, completed
from governor.runner.everyday.bridge.whereabouts import Locator, Whereabouts
from governor.runner.everyday.helper import control

if TYPE_CHECKING:
    from governor.runner.everyday.bridge.beside import Neighbours

# Tool search's wrapper, which the gateway opens too.
WRAPPERS = ("tool.call", "tool__call")
SKILL_READ = ("skill.read", "skill__read")
AWAY = "Agent Settings cannot be reached ({}), so nothing was done. Try again once it is back."
LOST = (
    "The connection to Agent Settings broke ({}): outcome unknown. Check whether this took effect "
    "before you try again. A call that was waiting for approval keeps its place."
)

logger = logging.getLogger(__name__)


class Bridge:
    def __init__(self, locator: Locator, send: Hear) -> None:
        self.locator, self.send = locator, send
        self.router = Router()
        self.lists = Lists(locator, self.router)
        self.follower = Follower(locator, self.router, self.lists, send)
        self._trips: dict[int | str, Trip] = {}
        """The client's open requests."""
        self._questions: dict[int | str, Route] = {}
        """The gateway's open requests, each with the way back to the run that asked."""
        self._beside: dict[str, Beside] = {}
        """By the run's token, since the client last listed its tools."""
        self._loading = threading.Lock()

    def take(self, line: bytes) -> None:
        try:
            message = wire.decode(line)
        except (RecursionError, ValueError):
            raise RpcError(wire.PARSE_ERROR, "Parse error: this is not JSON.") from None
        match message:
            case {"method": str(), "id": int() | str() as key}:
                self._trips[key] = trip = Trip()
                _in_background(self._answer, message, trip)
            case {"method": "notifications/initialized"}:
                _in_background(self.follower.follow, None, Trip())
            case {
                "method": "notifications/cancelled",
                "params": {"requestId": int() | str() as key},
            }:
                if cancelled := self._trips.get(key):
                    _in_background(cancelled.cancel, message)
            case {"method": str()} if "id" not in message:
                pass  # The gateway acts on no other notification.
            case {"id": int() | str() as key} if "method" not in message:
                if route := self._questions.pop(key, None):
                    _in_background(tell, route, message)
            case _:
                raise RpcError(wire.INVALID_REQUEST, "Send one JSON-RPC 2.0 message.")

    def close(self) -> None:
        if "_neighbours" in vars(self):
            self._neighbours.stop()

    def _answer(self, request: Json, trip: Trip) -> None:
        try:
            if not isinstance(params := request.get("params") or {}, dict):
                raise RpcError(wire.INVALID_PARAMS, "“params” must be an object.")
            outcome = self._outcome(request := request | {"params": params}, trip)
        except RpcError as error:
            outcome = {"error": error.as_json()}
        except (Away, Refused) as error:
            outcome = _failure(request, _reason_for(error))
        except Exception as error:
            if not trip.is_cancelled:
                logger.exception("The bridge could not answer %s", request["method"])
            outcome = _failure(request, f"The bridge to Agent Settings failed: {error!r}")
        self._trips.pop(request["id"], None)
        if not trip.is_cancelled:
            self.send({"id": request["id"], **outcome})

    def _outcome(self, request: Json, trip: Trip) -> Json:
        method = request["method"]
        if method in GREETINGS or method in LISTS:
            self._beside = {}
            return self.lists.answer(request)
        match method:
            case "ping":
                return {"result": completed(request, {})}
            case "subscriptions/listen":
                return self.follower.follow(request, trip)
            case "logging/setLevel" | "resources/subscribe" | "resources/unsubscribe":
                return self.follower.ask_for(request)
            case "tools/call":
                return self._call(request, trip)
        return self._relay(request, trip, self.locator.session())

    def _call(self, request: Json, trip: Trip) -> Json:
        name, arguments = request["params"].get("name"), request["params"].get("arguments") or {}
        if not isinstance(name, str) or not isinstance(arguments, dict):
            raise RpcError(wire.INVALID_PARAMS, "Give the tool's “name”, and its “arguments”.")
        where = self.locator.session({"name": name, "arguments": arguments})
        if name in WRAPPERS and isinstance(given := arguments.get("arguments"), dict):
            name, arguments = str(arguments.get("name")), given
        if is_known := where.token in self._beside:
            beside = self._beside[where.token]
        else:
            beside = self._beside[where.token] = self._what_runs_beside(request, where)
        if (tool := _dotted(name, beside)) is None:
            outcome = self._relay(request, trip, where)
            if name in SKILL_READ:
                self._add_skill_folder(outcome.get("result", {}), where)
            return outcome
        if is_known:  # Its command or the rules may have changed.
            beside = self._what_runs_beside(request, where)
        if _dotted(name, beside) is None:
            raise Refused(f"The server of {tool} no longer runs beside the agent.")
        with self._loading:
            neighbours = self._neighbours
        post = partial(self._post_as_relay, request, trip, where)
        result = neighbours.call(where, beside, tool, arguments, post, trip)
        return {"result": completed(request, result)}

    def _add_skill_folder(self, result: Json, where: Whereabouts) -> None:
        """A session gets a skill's folder when it first reads the skill, so its start is quick."""
        skill = result.get("structuredContent", {})
        if skill.keys() & {"files", "path"}:
            with suppress(OSError):  # What was read is of use without it.
                folder = self.locator.folder
                skill["folder"] = control.skill_folder(folder, where.token, skill["name"])
                result["content"] = [{"type": "text", "text": wire.encode(skill).decode()}]

    def _post_as_relay(
        self, call: Json, trip: Trip, where: Whereabouts, server: str, params: Json
    ) -> Json:
        """Asks for the call's ticket, or reports that it failed."""
        own, headers = self.router.own(call, "tools/call", params), {HEADER: server}
        try:
            if params["name"] == REPORT_FAILURE:
                return Trip().outcome(self.router.route(where, own, headers), own)
            # As the client's own request, so that it gets progress while held, and can cancel.
            return self._relay(call | {"params": call["params"] | params}, trip, where, headers)
        except (Away, Refused) as error:
            unmade = Away(*error.args) if isinstance(error, Lost) else error
            return {"error": {"code": wire.INTERNAL_ERROR, "message": _reason_for(unmade)}}

    def _relay(
        self, request: Json, trip: Trip, where: Whereabouts, headers: dict[str, str] | None = None
    ) -> Json:
        route = self.router.route(where, request, headers)

        def hear(message: Json) -> None:
            if "id" in message:
                self._questions[message["id"]] = route
            self.send(message)

        return trip.outcome(route, request, hear)

    def _what_runs_beside(self, like: Json, where: Whereabouts) -> Beside:
        request = self.router.own(like, BESIDE, {})
        try:
            outcome = Trip().outcome(self.router.route(where, request), request)
        except Lost as error:
            raise Away(*error.args) from None  # The call itself has not been sent.
        if "error" in outcome:
            raise RpcError(**outcome["error"])
        return cast(Beside, outcome["result"])

    @cached_property
    def _neighbours(self) -> "Neighbours":
        from governor.runner.everyday.bridge.beside import Neighbours  # It loads the MCP SDK.

        return Neighbours(self.locator.folder.parent)


def _reason_for(error: Away | Refused) -> str:
    if isinstance(error, Refused):
        return str(error)
    return (LOST if isinstance(error, Lost) else AWAY).format(error)


def _dotted(name: str, beside: Beside) -> str | None:
    """None unless its server runs beside the agent. Even a mistyped call can carry a file."""
    dotted = beside["tools"].get(name) or (name if "." in name else name.replace("__", ".", 1))
    return dotted if dotted.partition(".")[0] in beside["servers"] else None


def _failure(request: Json, why: str) -> Json:
    """A tool's failure is a result, so that the model reads it."""
    if request["method"] != "tools/call":
        return {"error": {"code": wire.INTERNAL_ERROR, "message": why}}
    result = {"content": [{"type": "text", "text": why}], "isError": True}
    return {"result": completed(request, result)}


def _in_background(work: Callable[..., Any], *arguments: Any) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()
