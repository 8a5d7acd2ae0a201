"""A session with one MCP server, in either era: kept for calls, or opened once to list it."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, suppress
from importlib.metadata import version
from math import inf
from typing import Any, TypedDict

from yarl import URL

from capabilities.mcps import wire
from capabilities.mcps.client import offering
from capabilities.mcps.client.channel import (
    ELICIT,
    Call,
    Channel,
    CutOff,
    Failure,
    Tasks,
    why_refused,
)
from capabilities.mcps.client.http import IN_DOUBT, OldSse, Refused, Streamable, Web
from capabilities.mcps.client.offering import Offering, Pages, Survey
from capabilities.mcps.client.stdio import Child
from capabilities.mcps.client.targets import NeedsCredential, Target, UpstreamError
from capabilities.mcps.wire import Json, RpcError
from capabilities.models import Health
from capabilities.tools import Kind

# The same for every client, since a server may offer each kind of client different tools.
CAPABILITIES: Json = {"elicitation": {"form": {}, "url": {}}}
CLIENT_INFO = {"name": "agentsettings", "version": version("agentsettings")}
ENVELOPE = {
    wire.VERSION_KEY: wire.STATELESS_VERSION,
    wire.CAPABILITIES_KEY: CAPABILITIES,
    wire.CLIENT_INFO_KEY: CLIENT_INFO,
}
LISTS = ("tools", "prompts", "resources")
TOOLS_CHANGED = "notifications/tools/list_changed"
MAX_ROUNDS = 50
STEADY_SECONDS = 10
LONGEST_PAUSE_SECONDS = 60
HURRIED_SECONDS = 3


class Kept(TypedDict):
    """What another worker needs to carry on a remote session."""

    id: str
    url: str
    """Where the server's redirects led."""
    identity: str
    version: str
    capabilities: Json


class Connection:
    def __init__(
        self,
        target: Target,
        web: Web,
        on_notice: Callable[[str, Json], None] = lambda *_: None,
    ) -> None:
        self.target, self._web, self._on_notice = target, web, on_notice
        self.channel = self._new_channel()
        self.capabilities: Json = {}
        self.instructions: str | None = None
        """None in a session that another worker opened."""
        self.tasks = Tasks()
        self.identity = secrets.token_hex(8)
        """The same in every worker that sees the same state. A restarted server may reuse an id."""
        self._asked_for_logs = False
        self._watches: dict[str, asyncio.Task[None]] = {}
        self._acknowledged: dict[str, asyncio.Event] = {}

    @property
    def kept(self) -> Kept:
        channel = self.channel
        assert isinstance(channel, Streamable)
        return Kept(
            id=channel.session_id,
            url=str(channel.url),
            identity=self.identity,
            version=channel.version,
            capabilities=self.capabilities,
        )

    async def open(self, *, is_older: bool = False) -> None:
        """A server that `is_older` is asked about the stateless era only if its handshake fails."""
        await self.tasks.finish(0)
        await self._start_over()
        self.identity = secrets.token_hex(8)
        if is_older:
            with suppress(RpcError):
                return await self._initialize()
        try:
            await self._negotiate()
        except CutOff:  # Some older servers exit on a request that they do not know.
            await self._start_over()
            await self._initialize()

    async def resume(self, kept: Kept) -> None:
        await self._start_over()
        assert isinstance(self.channel, Streamable)
        self.channel.url = URL(kept["url"], encoded=True)
        self.channel.session_id, self.channel.version = kept["id"], kept["version"]
        self.capabilities, self.instructions = kept["capabilities"], None
        self.identity = kept["identity"]

    async def close(self, *, for_good: bool = False) -> None:
        """A remote session lives on for other workers, unless it is closed `for_good`."""
        await self.tasks.finish(0)
        await self.channel.close()
        if for_good and isinstance(self.channel, Streamable):
            await self.channel.end_session()

    async def ask(self, method: str, params: Json, call: Call) -> Any:
        """Returns the server's final result, after any questions that it has for a person."""
        if not self.channel.is_stateless:
            if call.listener and call.listener.log_level and not self._asked_for_logs:
                await self._ask_for_logs()
            return await self._request(method, params, call)
        meta = params.get("_meta", {}) | ENVELOPE
        if call.listener and (level := call.listener.log_level):
            meta[wire.LOG_LEVEL_KEY] = level
        answers: Json = {}
        for _ in range(MAX_ROUNDS):
            result = await self._request(method, params | answers | {"_meta": meta}, call)
            if not isinstance(result, dict) or result.get("resultType") != "input_required":
                return result
            answers = await self._answers_to(result, call)
        raise Failure(f"asked for more input {MAX_ROUNDS} times in one call.", Health.HEALTHY)

    async def survey(self, *, with_resources: bool, is_hurried: bool = False) -> Survey:
        """Raises if the tools cannot be listed. Another list that fails costs only that list.

        While a call waits, it `is_hurried`, and leaves a slow list for another time.
        """
        seconds = min(self.target.timeout / 4, HURRIED_SECONDS if is_hurried else inf)
        unread = set() if with_resources else {Kind.RESOURCES}
        if self.instructions is None:
            unread.add(Kind.INSTRUCTIONS)
        found = Survey(
            self.target, self.instructions or "", "resources" in self.capabilities, unread
        )
        found.lists[offering.TOOLS] = await self._tools()
        for listing in (offering.PROMPTS, offering.RESOURCES, offering.TEMPLATES):
            if listing.method.partition("/")[0] not in self.capabilities or listing.kind in unread:
                continue
            try:
                async with asyncio.timeout(seconds):
                    found.lists[listing] = await listing.fetch(self.ask)
            except (Failure, RpcError, TimeoutError) as error:
                if isinstance(error, RpcError) and error.code == wire.METHOD_NOT_FOUND:
                    continue
                unread.add(listing.kind)
                if not is_hurried:
                    is_slow = isinstance(error, TimeoutError)
                    why = "Listing them took too long." if is_slow else self.explain(error)
                    found.problems.append(f"No {listing.noun}s were read. {why}")
        return found

    def listen(self) -> None:
        """Starts to hear what the server says outside any call."""
        if self.channel.is_stateless:
            wanted = {
                f"{each}ListChanged": True for each in LISTS if self._can(each, "listChanged")
            }
            if wanted:
                self.tasks.start(self._keep_hearing(lambda: self._hear_stateless(wanted)))
        elif isinstance(self.channel, Streamable):
            self.tasks.start(self._keep_hearing(self.channel.listen))

    async def subscribe(self, uri: str) -> None:
        if not self.channel.is_stateless:
            await self.ask("resources/subscribe", {"uri": uri}, Call())
        elif not self._can("resources", "subscribe"):
            raise RpcError(wire.METHOD_NOT_FOUND, "This resource's server offers no subscriptions.")
        else:
            if uri not in self._watches:
                wanted, self._acknowledged[uri] = {"resourceSubscriptions": [uri]}, asyncio.Event()
                hearing = self._keep_hearing(lambda: self._hear_stateless(wanted))
                self._watches[uri] = self.tasks.start(hearing)
            with suppress(TimeoutError):  # Not every server says that it has begun.
                await asyncio.wait_for(self._acknowledged[uri].wait(), self.channel.probe_seconds)

    async def unsubscribe(self, uri: str) -> None:
        if not self.channel.is_stateless:
            await self.ask("resources/unsubscribe", {"uri": uri}, Call())
        elif watch := self._watches.pop(uri, None):
            del self._acknowledged[uri]
            watch.cancel()

    def explain(self, error: Exception, call: Call | None = None) -> UpstreamError:
        """Without a `call`, the error came before anyone's request was sent."""
        health, may_have_acted = Health.UNREACHABLE, True
        if isinstance(error, Failure):
            problem, health, may_have_acted = str(error), error.health, error.may_have_acted
        elif isinstance(error, RpcError):
            problem = f"failed: {error.message.rstrip('.')}."
            by_status = {403: Health.NEEDS_SIGN_IN, 429: Health.HEALTHY}
            health = by_status.get(error.status, health) if isinstance(error, Refused) else health
        else:
            waited = f"did not answer within {self.target.timeout:g} seconds."
            problem = waited if call else f"{waited} {self.channel.last_words()}"
        if self.target.person_id and health == Health.NEEDS_SIGN_IN:
            return NeedsCredential(str(self.target.error(problem)))
        if self.target.bearer and health == Health.NEEDS_SIGN_IN:
            return NeedsCredential(f"{self.target.error(problem)} An admin must sign in.", health)
        if self.target.person_id and health == Health.UNREACHABLE and not self._is_down(error):
            health = Health.HEALTHY  # One person's credential may be the cause.
        was_sent = call is not None and call.times_sent > 0
        explained = self.target.error(problem, health, was_sent=was_sent)
        if call and call.writes and was_sent and may_have_acted:
            unknown = "Its outcome is unknown: the call may have taken effect."
            return UpstreamError(f"{explained} {unknown}", health)
        return explained

    def _is_down(self, error: Exception) -> bool:
        """Whether a remote server failed before it could have looked at any credential."""
        if self.target.is_stdio or not isinstance(error, Failure):
            return False
        return error.status in {502, 503, 504} or not (error.status or error.may_have_acted)

    def _new_channel(self) -> Channel:
        if self.target.is_stdio:
            return Child(self.target, self._heard)
        transport = OldSse if self.target.config.get("type") == "sse" else Streamable
        return transport(self.target, self._heard, self._web)

    async def _start_over(self) -> None:
        await self.channel.close()
        self.channel = self._new_channel()
        await self.channel.open()

    async def _negotiate(self) -> None:
        """An older server may never answer the probe, so the handshake soon goes ahead."""
        probe = self.tasks.start(self._discover())
        try:
            await asyncio.wait([probe], timeout=self.channel.probe_seconds)
            if probe.done():
                return self._adopt(found) if (found := probe.result()) else await self._initialize()
            try:
                async with asyncio.timeout(self.target.timeout / 2):
                    await self._initialize()
            except TimeoutError:
                raise CutOff("did not get over the probe.") from None
            except RpcError:  # It was only slow to start, and has settled on the stateless era.
                if not (found := await probe):
                    raise
                return self._adopt(found)
            if probe.done() and (found := probe.result()):
                # It took both. The era must not depend on timing, as definitions can differ by it.
                await self._start_over()
                self._adopt(found)
        finally:
            probe.cancel()
        return None

    async def _discover(self) -> Json | None:
        """None unless the server speaks the stateless era."""
        try:
            found = await self._request("server/discover", {"_meta": ENVELOPE}, Call())
        except RpcError:
            return None
        except Failure as failure:
            if failure.status or (failure.may_have_acted and not isinstance(failure, CutOff)):
                return None
            raise
        versions = found.get("supportedVersions") if isinstance(found, dict) else None
        is_stateless = isinstance(versions, list) and wire.STATELESS_VERSION in versions
        return found | {"protocolVersion": wire.STATELESS_VERSION} if is_stateless else None

    async def _initialize(self) -> None:
        newest = wire.HANDSHAKE_VERSIONS[-1]
        hello = {"protocolVersion": newest, "capabilities": CAPABILITIES, "clientInfo": CLIENT_INFO}
        found = await self._request("initialize", hello, Call())
        if not isinstance(found, dict):
            raise Failure("failed: its handshake is not MCP's.")
        is_known = found.get("protocolVersion") in wire.HANDSHAKE_VERSIONS
        self._adopt(found if is_known else found | {"protocolVersion": newest})
        await self.channel.send({"jsonrpc": "2.0", "method": "notifications/initialized"})

    def _adopt(self, found: Json) -> None:
        self.channel.version = found["protocolVersion"]
        declared, instructions = found.get("capabilities"), found.get("instructions")
        self.capabilities = {
            name: declared[name]
            for name in (*LISTS, "logging")
            if isinstance(declared, dict) and declared.get(name) not in (None, False)
        }
        self.instructions = (
            self.target.redact(instructions) if isinstance(instructions, str) else ""
        )

    def _can(self, capability: str, feature: str) -> bool:
        declared = self.capabilities.get(capability)
        return isinstance(declared, dict) and bool(declared.get(feature))

    async def _request(self, method: str, params: Json, call: Call) -> Any:
        """A read that is cut off is sent once more. A write never is."""
        try:
            return await self.channel.request(method, params, call)
        except CutOff:
            if call.writes or call.times_sent > 1 or not self.channel.is_open:
                raise
        return await self.channel.request(method, params, call)

    async def _ask_for_logs(self) -> None:
        """For every level, since the session's next caller may want more than this one."""
        self._asked_for_logs = True
        if "logging" in self.capabilities:
            with suppress(RpcError, Failure, TimeoutError):
                async with asyncio.timeout(self.target.timeout / 4):
                    await self._request("logging/setLevel", {"level": "debug"}, Call())

    async def _answers_to(self, result: Json, call: Call) -> Json:
        questions = result.get("inputRequests")
        questions = questions if isinstance(questions, dict) else {}
        for question in questions.values():
            asked = question.get("method") if isinstance(question, dict) else None
            if asked != ELICIT or not call.listener or not isinstance(question.get("params"), dict):
                raise Failure(why_refused(asked), Health.HEALTHY)
        answers = {}
        for key, question in questions.items():
            assert call.listener
            with call.clock_stopped():
                answers[key] = await call.listener.elicit(
                    self.target.redact(question["params"]), key
                )
        if not answers:  # It only wants to be asked again.
            await asyncio.sleep(0.25)
        retry = {"inputResponses": answers, "requestState": result.get("requestState")}
        return {key: value for key, value in retry.items() if value not in (None, {})}

    async def _tools(self) -> Pages:
        """Asked for even if they were not declared, which some servers forget to do."""
        try:
            return await offering.TOOLS.fetch(self.ask)
        except RpcError as error:
            offers_only_others = self.capabilities and "tools" not in self.capabilities
            if error.code == wire.METHOD_NOT_FOUND or (
                offers_only_others and type(error) is RpcError
            ):
                return Pages()
            raise

    def _heard(self, method: str, params: Json) -> None:
        match params:
            case {"notifications": {"resourceSubscriptions": [str(uri)]}} if uri in self._watches:
                self._acknowledged[uri].set()
            case _:
                self._on_notice(method, params)

    async def _hear_stateless(self, wanted: Json) -> bool:
        with suppress(RpcError):
            params = {"notifications": wanted, "_meta": ENVELOPE}
            await self.channel.request("subscriptions/listen", params, Call())
            return True
        return False

    async def _keep_hearing(self, hear: Callable[[], Awaitable[bool]]) -> None:
        """`hear` returns when its stream ends, and says whether to open another."""
        pause, is_first = 1.0, True
        while self.channel.is_open:
            began, has_failed = time.monotonic(), False
            try:
                if not await hear():
                    break
            except Failure:
                has_failed = True
            # The server may have restarted, and may announce a change while nobody listens.
            self._on_notice(IN_DOUBT, {})
            was_steady, is_first = time.monotonic() - began > STEADY_SECONDS, False
            await asyncio.sleep(pause := 1 if was_steady else pause)
            self._on_notice(TOOLS_CHANGED if was_steady or has_failed else IN_DOUBT, {})
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
        if not is_first:  # It had a stream before, so it has probably forgotten the session.
            self._on_notice(TOOLS_CHANGED, {})


async def end_session(target: Target, web: Web, kept: Kept) -> None:
    """Tells a remote server that a session is over, whichever worker opened it."""
    connection = Connection(target, web)
    await connection.resume(kept)
    await connection.close(for_good=True)


async def survey_afresh(target: Target, web: Web) -> Survey:
    """In a session of its own, in which no call is ever made. Raises `UpstreamError`."""
    connection = Connection(target, web)
    try:
        async with asyncio.timeout(target.timeout):
            await connection.open()
            return await connection.survey(with_resources=True)
    except (Failure, RpcError, TimeoutError) as error:
        explained = connection.explain(error)
        if explained.health == Health.HEALTHY:  # Whatever the reason, it could not be connected.
            explained.health = Health.UNREACHABLE
        raise explained from None
    finally:
        await connection.close(for_good=True)


def discover(target: Target) -> Offering:
    """Asks a server what it offers, once, from synchronous code. Raises `UpstreamError`."""
    with ThreadPoolExecutor(1) as thread:  # This thread may already be running an event loop.
        return thread.submit(asyncio.run, _discover(target)).result()


async def _discover(target: Target) -> Offering:
    async with aclosing(Web()) as web:
        return (await survey_afresh(target, web)).offering()
