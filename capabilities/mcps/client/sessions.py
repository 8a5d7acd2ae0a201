"""A connection that runs use: how it outlives a worker, and what its server defines at present."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Protocol

from capabilities.mcps import wire
from capabilities.mcps.client.channel import ELICIT, Failure, SessionLost
from capabilities.mcps.client.connection import (
    TOOLS_CHANGED,
    Connection,
    Kept,
    end_session,
    survey_afresh,
)
from capabilities.mcps.client.http import IN_DOUBT, Web, may_mean_forgotten
from capabilities.mcps.client.mending import mended_tool
from capabilities.mcps.client.offering import Offering, Survey
from capabilities.mcps.client.targets import Target, ToolChanged, UpstreamError
from capabilities.mcps.wire import Json, RpcError
from capabilities.models import Health, Sharing
from capabilities.tools import Kind, Tool, is_same

# Every new session lists the tools and prompts. It lists the resources too, at most this often.
SURVEY_SECONDS = 60
PAUSE_BETWEEN_LISTINGS = 0.5
PINS_CHANGED = {TOOLS_CHANGED, "notifications/prompts/list_changed"}

# Each tool's and prompt's definition, as JSON, which takes a fraction of the memory.
Definitions = dict[tuple[Kind, str], bytes]
OnUpdate = Callable[[], Awaitable[None]]


class Records(Protocol):
    """What all workers share. An owner is whoever a session belongs to, such as "run 12"."""

    async def record_offering(self, target: Target, offering: Offering) -> None: ...

    async def find_session(self, target: Target, owner: str) -> Kept | None: ...

    async def keep_session(self, target: Target, owner: str, ours: Kept, lost: Kept | None) -> Kept:
        """Returns the one that stands, which is another worker's if that was first."""

    async def arrive(self, server_id: int, run_id: int, identity: str) -> bool:
        """Notes the session that the run uses. True if it has yet to hear that it lost another."""

    async def mark_told(self, server_id: int, run_id: int) -> None: ...

    async def ended_among(self, run_ids: set[int]) -> set[int]: ...

    async def pass_on(self, run_id: int, topic: str, message: Json) -> None:
        """To whichever worker is `hearing` that topic."""

    def hearing(
        self, run_id: int, topic: str, reader: Callable[[Json], object]
    ) -> AbstractContextManager[None]: ...


@dataclass(eq=False)
class Peer:
    """What a worker knows of one server, under one config and one set of credentials."""

    target: Target
    sessions: dict[str, "Session"] = field(default_factory=dict)
    """By owner."""
    is_older: bool = False
    definitions: Definitions = field(default_factory=dict)
    """As last listed. Sessions that list the same share this copy."""
    digest: bytes = b""
    surveyed_at: float = -SURVEY_SECONDS
    surveying: asyncio.Lock = field(default_factory=asyncio.Lock)


class Session:
    def __init__(self, peer: Peer, owner: str, web: Web, records: Records) -> None:
        self.peer, self.owner, self._web, self._records = peer, owner, web, records
        self.run_id = run_owning(owner)
        self.connection = Connection(peer.target, web, self._heard)
        self.opening: asyncio.Task[Exception | None] | None = None
        self.is_closed = False
        self.is_kept = False
        """Other workers can carry it on."""
        self.is_given_up = False
        """Its place among the children is promised to another."""
        self.calls_in_flight = 0
        self.last_used = self.listed_at = time.monotonic()
        self.runs: dict[int, bool] = {}
        """Each run that has used it, and whether that run is still to be told of lost state."""
        self.watchers: dict[str, list[OnUpdate]] = {}
        """By a resource's address."""
        self._is_used = False
        self._definitions: Definitions = {}
        self._digest = self._confirmed_digest = b""
        self._may_live_on: Kept | None = None
        self._unread: set[Kind] = set()
        self._doubts = self._doubts_settled = 0
        self._wants_listing = False
        self._listing = asyncio.Lock()
        self._relisting: asyncio.Task[None] | None = None

    @property
    def is_open(self) -> bool:
        is_opening = self.opening is not None and not self.opening.done()
        return not self.is_closed and (is_opening or self.connection.channel.is_open)

    @property
    def is_private(self) -> bool:
        """Whether what it lists may come of calls that other runs must not know of."""
        # Once it is kept, another worker may have used it.
        is_used = self._is_used or self.is_kept
        return is_used and self.peer.target.sharing != Sharing.WORKSPACE

    async def open(self) -> None:
        """Carries on the owner's remote session, if any worker has opened one."""
        connection, target, records = self.connection, self.peer.target, self._records
        kept = None
        if not connection.channel.is_local:
            kept = await records.find_session(target, self.owner)
        if kept and await self._resume(kept):
            return
        self.is_kept = False
        await connection.open(is_older=self.peer.is_older)
        self.peer.is_older = not connection.channel.is_stateless
        self._listen()
        await self._list()  # Before any worker can make a call in it.
        if not connection.channel.session_id:
            return
        self.is_kept, ours = True, connection.kept
        if (stands := await records.keep_session(target, self.owner, ours, kept)) != ours:
            await connection.close(for_good=True)
            if not await self._resume(stands):
                raise SessionLost("failed: it forgot a session as soon as it was opened.")
        if self._may_live_on and self._may_live_on["id"] != stands["id"]:
            await end_session(target, self._web, self._may_live_on)  # Or other workers would stay.

    async def require_pinned(self, tool: Tool) -> None:
        """On a mismatch it lists again, since the pin may be newer than this session's list."""
        if tool.kind not in {Kind.TOOL, Kind.PROMPT}:
            return
        if self._doubts != self._doubts_settled:
            await self._list(only_in_doubt=True)
        if not self._defines(tool):
            await self._list(is_thorough=True)
            if tool.kind in self._unread:
                raise Failure("did not list its prompts, so no pin can be checked.", Health.HEALTHY)
            if not self._defines(tool):
                raise ToolChanged(self.peer.target)

    async def admit(self, run_id: int) -> None:
        """Before a run's request. Only the database knows if it has used another worker's child."""
        channel, target = self.connection.channel, self.peer.target
        if not channel.holds_state:
            return
        self._is_used, identity = True, self.connection.identity
        if not channel.is_local and target.sharing != Sharing.RUN and run_id not in self.runs:
            stands = await self._records.find_session(target, self.owner)
            if stands and stands["identity"] != identity:
                raise SessionLost("failed: another worker has replaced its session.")
        if channel.is_local or self.runs.get(run_id, True):
            self.runs[run_id] = await self._records.arrive(target.server_id, run_id, identity)

    def hearing_questions(self) -> AbstractContextManager[None]:
        """Around a call. Only one worker holds a session's GET stream, and it may not be this."""

        def take(question: Json) -> None:
            self.connection.channel.take_request(question["id"], ELICIT, question["params"])

        return self._hearing("question", take)

    def hearing_updates(self, uri: str, on_update: OnUpdate) -> AbstractContextManager[None]:
        start = self.connection.tasks.start
        return self._hearing(f"update {uri}", lambda _: start(_awaited(on_update)))

    def doubt(self) -> None:
        """The next call waits for a new listing."""
        self._doubts += 1

    def list_again(self) -> None:
        self._wants_listing = True
        if self.is_open and (self._relisting is None or self._relisting.done()):
            self._relisting = self.connection.tasks.start(self._list_while_wanted())

    def _hearing(
        self, topic: str, reader: Callable[[Json], object]
    ) -> AbstractContextManager[None]:
        if not self.is_kept or self.run_id is None:
            return nullcontext()
        return self._records.hearing(self.run_id, f"{self.connection.identity} {topic}", reader)

    def _pass_on(self, topic: str, message: Json) -> bool:
        """False if no other worker can be waiting for it."""
        if not self.is_kept or self.run_id is None:
            return False
        topic = f"{self.connection.identity} {topic}"
        self.connection.tasks.start(self._records.pass_on(self.run_id, topic, message))
        return True

    def _listen(self) -> None:
        self.connection.channel.on_stray_question = lambda number, params: self._pass_on(
            "question", {"id": number, "params": params}
        )
        self.connection.listen()

    async def _resume(self, kept: Kept) -> bool:
        """False if the server has forgotten it."""
        self.is_kept = True
        await self.connection.resume(kept)
        self._listen()
        for _ in range(2):  # One error may be chance, and the session's state is at stake.
            try:
                await self._list()
            except SessionLost:
                return False
            except (Failure, RpcError) as error:
                if not may_mean_forgotten(error):
                    raise
            else:
                return True
        self._may_live_on = kept
        return False

    def _defines(self, tool: Tool) -> bool:
        if (stored := self._definitions.get((tool.kind, tool.upstream_name))) is None:
            return False
        listed, pinned = json.loads(stored), dict(tool.definition)
        # An earlier release pinned some definitions without mending them.
        return is_same(listed, pinned) or (
            tool.kind is Kind.TOOL and is_same(listed, mended_tool(pinned))
        )

    async def _list(self, *, only_in_doubt: bool = False, is_thorough: bool = False) -> None:
        async with self._listing:
            peer, doubts, now = self.peer, self._doubts, time.monotonic()
            if only_in_doubt and doubts == self._doubts_settled:
                return
            is_due = is_thorough or now - peer.surveyed_at > SURVEY_SECONDS
            is_whole = is_due and not self.is_private and not peer.target.person_id
            found = await self.connection.survey(
                with_resources=is_whole, is_hurried=not is_thorough
            )
            if self.is_private:  # Perhaps only since the survey began.
                found.unread.add(Kind.RESOURCES)
            elif is_whole:
                peer.surveyed_at = now
            digest = found.digest_of_pins()
            if self.is_private and digest != peer.digest:
                await self._take_own(found, digest, is_thorough)
            else:
                if is_whole or is_thorough or digest != peer.digest:
                    await self._record(found, digest)
                self._definitions = peer.definitions
            self._digest, self._unread = digest, found.unread
            self._doubts_settled, self.listed_at = doubts, now

    async def _record(self, found: Survey, digest: bytes) -> None:
        peer, offering = self.peer, found.offering()
        if not peer.target.person_id:  # What one person is shown says nothing of the others.
            await self._records.record_offering(peer.target, offering)
        if digest != peer.digest:
            peer.definitions, peer.digest = _definitions_in(offering), digest

    async def _take_own(self, found: Survey, digest: bytes, is_thorough: bool) -> None:
        """For lists that may differ from other sessions' because of the calls made in this one.

        A new or changed definition is held for an admin, wherever it shows. But what this session
        has dropped is withdrawn from other runs only if a new session lacks it too.
        """
        peer, offering = self.peer, found.offering()
        self._definitions = _definitions_in(offering)
        if peer.target.person_id or (not is_thorough and self._digest in {b"", digest}):
            return
        if not peer.digest or peer.definitions.keys() - self._definitions.keys():
            if digest == self._confirmed_digest:
                return
            self._confirmed_digest = digest
            try:
                async with peer.surveying:
                    fresh = (await survey_afresh(peer.target, self._web)).offering()
            except UpstreamError:
                return
            tools = {each["name"]: each for each in fresh.tools + offering.tools}
            prompts = {each["name"]: each for each in fresh.prompts + offering.prompts}
            offering = replace(fresh, tools=[*tools.values()], prompts=[*prompts.values()])
        await self._records.record_offering(peer.target, offering)

    async def _list_while_wanted(self) -> None:
        if self.opening:
            await asyncio.wait([self.opening])
        while self._wants_listing:
            self._wants_listing = False
            try:
                async with asyncio.timeout(self.peer.target.timeout):
                    await self._list(is_thorough=True)
            except SessionLost:
                self.connection.channel.is_open = False
                return
            except (Failure, RpcError, TimeoutError):
                self.doubt()
            await asyncio.sleep(PAUSE_BETWEEN_LISTINGS)

    def _heard(self, method: str, params: Json) -> None:
        if method == IN_DOUBT:
            self.doubt()
        elif method in PINS_CHANGED:
            self.doubt()
            self.list_again()
        elif method == "notifications/resources/list_changed" and not self.is_private:
            self.list_again()
        elif method == "notifications/resources/updated":
            updated = str(params.get("uri"))
            if updated not in self.watchers:
                self._pass_on(f"update {updated}", {})
            for uri, watchers in self.watchers.items():
                if updated == uri or updated.startswith(f"{uri.rstrip('/')}/"):
                    for on_update in watchers:
                        self.connection.tasks.start(_awaited(on_update))


def run_owning(owner: str) -> int | None:
    return int(owner.removeprefix("run ")) if owner.startswith("run ") else None


def _definitions_in(offering: Offering) -> Definitions:
    return {
        (kind, item["name"]): wire.encode({k: v for k, v in item.items() if k != "name"})
        for kind, items in ((Kind.TOOL, offering.tools), (Kind.PROMPT, offering.prompts))
        for item in items
    }


async def _awaited(on_update: OnUpdate) -> None:
    await on_update()
