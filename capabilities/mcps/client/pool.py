"""The sessions that one worker holds, and making runs' requests through them.

A remote server that keeps no session has one connection for everyone. Any other has a session, or
a child, for each owner: a run, a person or the workspace, as its `sharing` says. A server
that people call with their own credentials is a separate peer for each of them.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.conf import settings

from agentsettings.common.errors import Unavailable
from capabilities.mcps import wire
from capabilities.mcps.client import mending
from capabilities.mcps.client.channel import Call, Failure, SessionLost, Tasks
from capabilities.mcps.client.connection import Kept, end_session
from capabilities.mcps.client.http import Web, may_mean_forgotten
from capabilities.mcps.client.offering import LISTINGS
from capabilities.mcps.client.sessions import OnUpdate, Peer, Records, Session
from capabilities.mcps.client.targets import Listener, NotSent, Target, UpstreamError
from capabilities.mcps.config import HEADER_NAME
from capabilities.mcps.wire import Json, RpcError
from capabilities.models import Health, Sharing
from capabilities.tools import Tool

IDLE_SECONDS = 300
# Closing a child loses its state, so it is given longer.
IDLE_CHILD_SECONDS = 1_800
RELIST_SECONDS = 600
SECONDS_TO_WAIT_FOR_ROOM = 5
EVERYONE = "everyone"
STATE_LOST = (
    "Note from the gateway: this call ran in a different session of the MCP server “{name}” than "
    "your last one. What your earlier calls left there, such as open pages, may be missing."
)

# A server, a run, a resource's address, and which of the run's clients asked.
SubscriptionKey = tuple[int, int, str, str]


class Caller(NamedTuple):
    run_id: int
    person_id: int | None

    def owner_under(self, sharing: Sharing) -> str:
        if sharing == Sharing.WORKSPACE:
            return "workspace"
        is_personal = sharing == Sharing.PERSON and self.person_id is not None
        return f"person {self.person_id}" if is_personal else f"run {self.run_id}"


@dataclass(eq=False)
class Subscription:
    caller: Caller
    uri: str
    on_update: OnUpdate
    session: Session
    hearing: ExitStack = field(default_factory=ExitStack)
    is_renewing: bool = False
    is_withdrawn: bool = False


class Pool:
    def __init__(self, records: Records) -> None:
        self._records = records
        self._web, self._tasks = Web(), Tasks()
        self._peers: dict[tuple[int, int | None], Peer] = {}
        self._closing: set[Session] = set()
        self._children: set[Session] = set()
        self._subscriptions: dict[SubscriptionKey, Subscription] = {}

    @property
    def targets(self) -> list[Target]:
        return [peer.target for peer in self._peers.values()]

    async def request(
        self, target: Target, caller: Caller, tool: Tool, method: str, params: Json, to: Listener
    ) -> Json:
        """Raises `RpcError` if the server answers with one, and otherwise `UpstreamError`.

        A tool or prompt that differs from its pin raises `ToolChanged`, and is not called.
        """
        call = Call(to, caller.run_id, writes=tool.writes)
        if "_meta" in params:
            meta = mending.own_meta(params["_meta"])
            params = params | {"_meta": {k: v for k, v in meta.items() if k != "progressToken"}}

        async def ask(session: Session) -> Any:
            channel = session.connection.channel
            if method == "tools/call" and channel.is_stateless and not channel.is_local:
                call.headers = _mirrored(tool, params)
            to.is_on_its_way = True
            with session.hearing_questions():
                return await session.connection.ask(method, params, call)

        session, result = await self._use(target, caller, call, ask, tool)
        try:
            result = target.redact(result, naming={"uri"}) if call.may_hold_secret else result
        except RecursionError:
            too_deep = Failure("sent a reply that is nested too deeply.", Health.HEALTHY)
            raise session.connection.explain(too_deep, call) from None
        has_schema = "outputSchema" in tool.definition
        result = mending.mended_result(method, result, promises_structure=has_schema)
        if method == "tools/call" and session.runs.get(caller.run_id):
            session.runs[caller.run_id] = False
            result["content"].insert(0, mending.text_block(STATE_LOST.format(name=target.name)))
            with suppress(Unavailable):
                await self._records.mark_told(target.server_id, caller.run_id)
        return result

    async def own_list(self, target: Target, caller: Caller, method: str) -> list[Json] | None:
        """None unless the caller's credentials or session here can list more than is recorded."""

        async def fetch(session: Session) -> list[Json]:
            pages = await LISTINGS[method].fetch(session.connection.ask)
            return LISTINGS[method].mended(pages, session.peer.target, [])

        peer = self._peers.get(target.key)
        session = peer and peer.sessions.get(caller.owner_under(peer.target.sharing))
        with suppress(UpstreamError, Failure, RpcError, TimeoutError):
            async with asyncio.timeout(target.timeout / 4):
                if target.person_id:
                    return list((await self._use(target, caller, Call(), fetch))[1])
                if session and session.is_open and session.is_private:
                    return await fetch(session)
        return None

    async def subscribe(
        self, target: Target, caller: Caller, uri: str, subscriber: str, on_update: OnUpdate
    ) -> None:
        key = target.server_id, caller.run_id, uri, subscriber

        async def watch(session: Session) -> None:
            call.times_sent += 1
            await session.connection.subscribe(uri)
            session.watchers.setdefault(uri, []).append(on_update)
            earlier = self._subscriptions.get(key)
            self._subscriptions[key] = Subscription(caller, uri, on_update, session)
            self._subscriptions[key].hearing.enter_context(session.hearing_updates(uri, on_update))
            self._stop_watching(earlier)

        await self._use(target, caller, call := Call(), watch)

    def unsubscribe(self, server_id: int, caller: Caller, uri: str, subscriber: str) -> None:
        key = server_id, caller.run_id, uri, subscriber
        if subscription := self._subscriptions.pop(key, None):
            subscription.is_withdrawn = True
            self._stop_watching(subscription)

    def end_session(self, target: Target, kept: Kept) -> None:
        self._tasks.start(end_session(target, self._web, kept))

    async def tidy(self, unwanted: Collection[Target]) -> None:
        """Closes the sessions of ended runs and unwanted servers, and those that are idle."""
        await self._free_ended_runs()
        now = time.monotonic()
        awaited = {each.session.peer.target.key for each in self._subscriptions.values()}
        awaited |= {session.peer.target.key for session in self._closing}
        for key, peer in list(self._peers.items()):
            is_left = peer.target.person_id and not peer.sessions and key not in awaited
            if is_left or peer.target in unwanted:
                self._forget(peer)
            for session in list(peer.sessions.values()):
                limit = IDLE_CHILD_SECONDS if session.connection.channel.is_local else IDLE_SECONDS
                is_wanted = session.calls_in_flight or session.watchers
                if not session.is_open or (not is_wanted and now - session.last_used > limit):
                    self._retire(session)
                elif now - session.listed_at > RELIST_SECONDS:
                    session.listed_at = now
                    session.list_again()
            if not peer.sessions and now - peer.surveyed_at > IDLE_SECONDS:
                peer.definitions, peer.digest = {}, b""
        self._renew_subscriptions()

    async def close(self) -> None:
        for session in [*self._sessions(), *self._closing]:
            self._close(session)
        await self._tasks.finish(SECONDS_TO_WAIT_FOR_ROOM + 2)
        await self._web.aclose()

    async def _use(
        self,
        target: Target,
        caller: Caller,
        call: Call,
        work: Callable[[Session], Awaitable[Any]],
        tool: Tool | None = None,
        is_last_try: bool = False,
    ) -> tuple[Session, Any]:
        """It tries once more in a new session, if this is a read or certainly was not acted on."""
        session, has_begun = self._session_for(target, caller), False
        session.calls_in_flight += 1
        try:
            assert session.opening
            if not session.opening.done():
                await asyncio.wait([session.opening])
            if failure := session.opening.result():
                is_last_try = True
                raise failure
            async with asyncio.timeout(target.timeout) as call.deadline:
                if tool:
                    await session.require_pinned(tool)
                await session.admit(caller.run_id)
                has_begun = True
                return session, await work(session)
        except Unavailable as outage:
            raise NotSent(str(outage), Health.HEALTHY) from None
        except (Failure, RpcError, TimeoutError) as error:
            if isinstance(error, RpcError) and has_begun:
                raise
            is_gone = self._take_stock(session, error, has_begun)
            if is_last_try or not is_gone or call.times_sent >= (1 if call.writes else 2):
                raise session.connection.explain(error, call if call.deadline else None) from None
        finally:
            session.calls_in_flight -= 1
            session.last_used = time.monotonic()
            if session in self._closing:
                self._retire(session)
        return await self._use(target, caller, call, work, tool, is_last_try=True)

    def _take_stock(self, session: Session, error: Exception, has_begun: bool) -> bool:
        """After a request failed. Returns whether that may be because its session is gone."""
        is_gone = isinstance(error, SessionLost) or not session.is_open
        is_gone |= session.is_kept and not has_begun and may_mean_forgotten(error)
        has_ailed = isinstance(error, Failure) and error.health != Health.HEALTHY
        # Opening a remote one again loses nothing, and looks up its address and its tools anew.
        if is_gone or (has_ailed and not session.connection.channel.is_local):
            self._retire(session)
        return is_gone and not isinstance(error, TimeoutError)

    def _session_for(self, target: Target, caller: Caller) -> Session:
        peer = self._peers.get(target.key)
        if peer is None or peer.target.fingerprint != target.fingerprint:
            if peer:
                self._forget(peer)
            peer = self._peers[target.key] = Peer(target)
        peer.target = target
        owner = caller.owner_under(target.sharing)
        if session := peer.sessions.get(owner) or peer.sessions.get(EVERYONE):
            if session.is_open:
                return session
            self._retire(session)
        session = peer.sessions[owner] = Session(peer, owner, self._web, self._records)
        session.opening = self._tasks.start(self._open(session))
        return session

    async def _open(self, session: Session) -> Exception | None:
        """In a task of its own, since several calls may wait for it and any may be cancelled."""
        peer = session.peer
        try:
            if peer.target.is_stdio:
                await self._make_room(session)
            async with asyncio.timeout(peer.target.timeout):
                await session.open()
        except (Failure, RpcError, TimeoutError, Unavailable) as error:
            peer.is_older = False
            self._retire(session)
            return error
        except BaseException:
            self._retire(session)
            raise
        is_shareable = not session.connection.channel.holds_state
        if is_shareable and peer.sessions.get(session.owner) is session:
            if EVERYONE in peer.sessions:  # Another caller's opened meanwhile.
                self._retire(session)
            else:
                peer.sessions[EVERYONE] = peer.sessions.pop(session.owner)
                session.owner, session.run_id = EVERYONE, None
        return None

    async def _make_room(self, session: Session) -> None:
        """Ended runs' children go first, and then the one that has been idle for longest."""
        limit, deadline = settings.MAX_STDIO_SERVERS, time.monotonic() + SECONDS_TO_WAIT_FOR_ROOM
        if len(self._children) >= limit:
            await self._free_ended_runs()
        leaving = None
        while len(self._children) >= limit:
            if leaving not in self._children:
                idle = [c for c in self._children if not (c.calls_in_flight or c.is_given_up)]
                leaving = min(idle, key=_order_of_eviction, default=None)
                if leaving:
                    leaving.is_given_up = True
                    self._retire(leaving)
                elif time.monotonic() > deadline:
                    problem = f"cannot start while {limit} others are busy. Try again."
                    raise Failure(problem, Health.HEALTHY)
            await asyncio.sleep(0.02)
        self._children.add(session)

    async def _free_ended_runs(self) -> None:
        runs = {run_id for session in self._sessions() for run_id in session.runs}
        runs |= {each.caller.run_id for each in self._subscriptions.values()}
        runs |= {session.run_id for session in self._sessions() if session.run_id}
        ended = await self._records.ended_among(runs) if runs else set()
        for session in self._sessions():
            if session.run_id in ended:
                self._retire(session)
            for run_id in ended & session.runs.keys():
                del session.runs[run_id]
        for key, each in list(self._subscriptions.items()):
            if each.caller.run_id in ended:
                self._stop_watching(self._subscriptions.pop(key))

    def _stop_watching(self, subscription: Subscription | None) -> None:
        async def tell_server(session: Session, uri: str) -> None:
            if uri not in session.watchers:
                async with asyncio.timeout(session.peer.target.timeout):
                    await session.connection.unsubscribe(uri)

        if subscription:
            subscription.hearing.close()
            session, uri = subscription.session, subscription.uri
            session.watchers[uri].remove(subscription.on_update)
            if not session.watchers[uri]:
                del session.watchers[uri]
                if session.is_open and session not in self._closing:
                    session.connection.tasks.start(tell_server(session, uri))

    def _renew_subscriptions(self) -> None:
        """Those whose session was lost. No child is started for one, until its run calls again."""

        async def renew(key: SubscriptionKey, target: Target, each: Subscription) -> None:
            try:
                with suppress(UpstreamError):
                    await self.subscribe(target, each.caller, each.uri, key[-1], each.on_update)
                    if each.is_withdrawn:
                        self.unsubscribe(target.server_id, each.caller, each.uri, key[-1])
                    else:
                        await each.on_update()  # It may have changed meanwhile.
            finally:
                each.is_renewing = False

        for key, each in self._subscriptions.items():
            peer = self._peers.get(each.session.peer.target.key)
            if peer and not each.session.is_open and not each.is_renewing:
                owner = each.caller.owner_under(peer.target.sharing)
                if not peer.target.is_stdio or owner in peer.sessions:
                    each.is_renewing = True
                    self._tasks.start(renew(key, peer.target, each))

    def _sessions(self) -> list[Session]:
        return [session for peer in self._peers.values() for session in peer.sessions.values()]

    def _forget(self, peer: Peer) -> None:
        """Its config has changed, or it is no longer wanted."""
        del self._peers[peer.target.key]
        for session in list(peer.sessions.values()):
            self._retire(session)

    def _retire(self, session: Session) -> None:
        """It takes no new calls, and closes once those in flight have ended."""
        if session.peer.sessions.get(session.owner) is session:
            del session.peer.sessions[session.owner]
        if session.calls_in_flight:
            self._closing.add(session)
        else:
            self._close(session)

    def _close(self, session: Session) -> None:
        async def close() -> None:
            try:
                if session.opening:
                    session.opening.cancel()
                    await asyncio.wait([session.opening])
                is_forgotten = self._peers.get(session.peer.target.key) is not session.peer
                await session.connection.close(for_good=is_forgotten or not session.is_kept)
            finally:
                self._children.discard(session)

        self._closing.discard(session)
        if not session.is_closed:
            session.is_closed = True
            self._tasks.start(close())


def _order_of_eviction(child: Session) -> tuple[bool, float]:
    """One that is closing or has died makes room at no cost to any run."""
    return child.is_open, child.last_used


def _mirrored(tool: Tool, params: Json) -> dict[str, str]:
    mirrored = wire.mirrored_arguments(tool.definition.get("inputSchema"), params.get("arguments"))
    return {
        name: wire.to_header(text)
        for name, text in mirrored
        if text is not None and HEADER_NAME.fullmatch(name)
    }
