"""Keeping a held call's request open until it is decided. One poll serves a whole process."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from django.db import DatabaseError
from django.utils import timezone

from agentsettings.common.errors import Unavailable
from agentsettings.server import shutdown
from governor.gateway.database import Database
from governor.gateway.holds import closing, ledger
from governor.inbox.models import Decision, Status

POLL_SECONDS = 0.5
RENEW_SECONDS = 5
KEEP_ALIVE_SECONDS = 15.0
OUTCOME_UNKNOWN = (
    "The call was approved and started, but the server stopped before it ended: outcome unknown. "
    "Check whether it took effect before you call again."
)
RESULT_DROPPED = (
    "The call was approved and made, but its result is no longer kept. "
    "Check what it did before you call again."
)
USED = "An identical call has used that approval. Call again to ask anew."
RESTARTING = "The server is restarting. Repeat this call in a moment: it keeps its place."

logger = logging.getLogger(__name__)

Perform = Callable[[Decision], Awaitable[str]]
"""Makes the approved call, and returns its result as JSON."""
KeepAlive = Callable[[], Awaitable[None]]


@dataclass(frozen=True)
class NoResult:
    reason: str
    """Worded for the model."""


class WaitingRoom:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._waiters: dict[asyncio.Event, int] = {}
        self._marked: set[int] = set()
        """The holds whose decisions say that an agent waits here."""
        self._claims: dict[asyncio.Task[None], int] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        polling = asyncio.create_task(self._poll_forever())
        try:
            yield
        finally:
            polling.cancel()
            if self._claims:
                await asyncio.wait(self._claims, timeout=ledger.CLAIM_LEASE.total_seconds())

    async def outcome(
        self, hold_id: int, perform: Perform, keep_alive: KeepAlive, *, is_shared: bool = True
    ) -> str | NoResult:
        """Waits for the call's result. However many requests wait, `perform` runs at most once.

        A result that is only leave to make the call must not be shared, or each would make it.
        """
        result: str | NoResult | None = None
        while result is None:
            await self._until_ready(hold_id, keep_alive)
            if shutdown.begun.is_set():
                return NoResult(RESTARTING)
            with suppress(Unavailable):  # In an outage, it goes back to waiting.
                result = await self._advance(hold_id, perform)
        is_first = False
        with suppress(Unavailable):
            is_first = await self.database.patiently(ledger.mark_delivered, hold_id)
        return result if is_shared or is_first or isinstance(result, NoResult) else NoResult(USED)

    def is_awaited(self, hold_id: int) -> bool:
        """Whether some request in this process waits for the call, or is making it."""
        return hold_id in self._waiters.values() or hold_id in self._claims.values()

    async def _until_ready(self, hold_id: int, keep_alive: KeepAlive) -> None:
        ready = asyncio.Event()
        self._waiters[ready] = hold_id
        self._marked.add(hold_id)
        try:
            while not ready.is_set():
                await keep_alive()
                with suppress(TimeoutError):
                    await asyncio.wait_for(ready.wait(), KEEP_ALIVE_SECONDS)
        finally:
            del self._waiters[ready]

    async def _advance(self, hold_id: int, perform: Perform) -> str | NoResult | None:
        """Makes the call if it is approved and unclaimed. None means: go on waiting."""
        hold = await self.database(ledger.read, hold_id)
        if hold.decision.current_status is Status.PENDING:
            await self.database.write(ledger.cancel_if_paused, hold_id)
            return None
        if hold.result is None and hold.claimed_until is None:
            if refusal := _refusal(hold.decision):
                return NoResult(refusal)
            # In its own task, so that a client hanging up cannot cut the call short.
            making = asyncio.create_task(self._make_once(hold_id, hold.decision, perform))
            self._claims[making] = hold_id
            making.add_done_callback(self._claims.pop)
            await asyncio.shield(making)
            hold = await self.database(ledger.read, hold_id)
        if hold.result == "":
            return NoResult(RESULT_DROPPED)
        if hold.result is not None:
            return hold.result
        if hold_id in self._claims.values():  # Still being made here, even if its claim lapsed.
            return None
        has_lapsed = hold.claimed_until is not None and hold.claimed_until <= timezone.now()
        return NoResult(OUTCOME_UNKNOWN) if has_lapsed else None

    async def _make_once(self, hold_id: int, decision: Decision, perform: Perform) -> None:
        if not await self.database.write(ledger.claim, hold_id):
            return
        result = await perform(decision)
        await self.database.patiently(ledger.settle, hold_id, result)

    async def _poll_forever(self) -> None:
        renewed = time.monotonic()
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                if is_due := time.monotonic() - renewed > RENEW_SECONDS:
                    renewed = time.monotonic()
                if is_due and self._claims:
                    await self.database(ledger.renew, set(self._claims.values()))
                if shutdown.begun.is_set():
                    self._wake(list(self._waiters.values()))
                elif self._waiters:
                    self._wake(await self.database(ledger.ready_among, set(self._waiters.values())))
                await self._mark_waiters(renew=is_due)
            except Unavailable:
                continue
            except DatabaseError:
                logger.exception("Could not look for decisions")

    async def _mark_waiters(self, *, renew: bool) -> None:
        """So that the inbox can say when nobody is waiting for an answer."""
        waiting = set(self._waiters.values())
        left, self._marked = self._marked - waiting, set(waiting)
        if left or (renew and waiting):
            await self.database.write(ledger.mark_awaited, waiting if renew else (), left)

    def _wake(self, hold_ids: list[int]) -> None:
        for ready, hold_id in self._waiters.items():
            if hold_id in hold_ids:
                ready.set()


def _refusal(decision: Decision) -> str | None:
    status = decision.current_status
    if status is Status.REJECTED:
        why = f": {decision.note}" if decision.note else "."
        return f"{decision.decided_by} rejected this{why}"
    if status is Status.WITHDRAWN:
        return f"The request was withdrawn. {decision.note}"
    is_stale = decision.decided_at and timezone.now() > closing.lapses_at(decision)
    if status is Status.EXPIRED or is_stale:
        return "The request expired. Call again to ask anew, or carry on without it."
    assert status is Status.APPROVED
    return None
