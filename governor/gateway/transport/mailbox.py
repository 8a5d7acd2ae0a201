"""Passing a message to whichever worker holds the request that waits for it.

A client's cancellation, or its answer to a question, is a new HTTP request that may reach any
worker. If the one that waits is in this process, it gets the message at once. Otherwise the
message is left in the database, which every worker with a waiting request reads twice a second.
"""

import asyncio
import hashlib
import logging
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from contextlib import asynccontextmanager, contextmanager
from datetime import timedelta

from django.db import DatabaseError
from django.utils import timezone

from agentsettings.common import vault
from agentsettings.common.errors import Unavailable
from agentsettings.server import shutdown
from capabilities.mcps import wire
from capabilities.mcps.wire import Json
from governor.gateway.database import Database
from governor.gateway.models import Letter
from governor.runs.models import Run

POLL_SECONDS = 0.5
# At each poll, this address gets the run's `token` digest and its workspace's `revision`.
NEWS = "news"
# This one gets an empty message once the worker has begun to stop.
STOPPING = "stopping"

logger = logging.getLogger(__name__)

Reader = Callable[[Json], object]


class Mailbox:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._readers: dict[tuple[int, str], list[Reader]] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        polling = asyncio.create_task(self._poll_forever())
        try:
            yield
        finally:
            polling.cancel()

    @contextmanager
    def reading(self, run_id: int, address: str, reader: Reader) -> Iterator[None]:
        readers = self._readers.setdefault((run_id, address), [])
        readers.append(reader)
        try:
            yield
        finally:
            readers.remove(reader)
            if not readers:
                del self._readers[run_id, address]

    @contextmanager
    def queue(self, run_id: int, address: str) -> Iterator[asyncio.Queue[Json]]:
        letters: asyncio.Queue[Json] = asyncio.Queue()
        with self.reading(run_id, address, letters.put_nowait):
            yield letters

    async def post(self, run_id: int, address: str, message: Json, *, seconds: int = 60) -> None:
        """An address is private to its run, so no run can write to another's requests."""
        if not self._deliver(run_id, address, message):
            await self.database.write(_leave, run_id, address, message, seconds)

    def _deliver(self, run_id: int, address: str, message: Json) -> bool:
        readers = list(self._readers.get((run_id, address), ()))
        for reader in readers:
            reader(message)
        return bool(readers)

    async def _poll_forever(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            if shutdown.begun.is_set():
                for run_id in {run_id for run_id, _ in self._readers}:
                    self._deliver(run_id, STOPPING, {})
            try:
                if self._readers:
                    for letter in await self.database(_collect, list(self._readers)):
                        self._deliver(*letter)
            except Unavailable:
                continue
            except DatabaseError:
                logger.exception("Could not read the gateway's mailbox")


def forget_unread() -> None:
    expired = Letter.objects.filter(expires_at__lt=timezone.now())
    if expired.exists():  # Even an empty DELETE takes SQLite's write lock.
        expired.delete()


def _leave(run_id: int, address: str, message: Json, seconds: int) -> None:
    Letter.objects.create(
        run_id=run_id,
        address=_stored(address),
        sealed=vault.encrypt(wire.encode(message).decode()),
        expires_at=timezone.now() + timedelta(seconds=seconds),
    )


def _collect(wanted: Collection[tuple[int, str]]) -> list[tuple[int, str, Json]]:
    run_ids = {run_id for run_id, _ in wanted}
    found = []
    waiting = Letter.objects.filter(run_id__in=run_ids, expires_at__gt=timezone.now())
    if letters := list(waiting.order_by("pk").values_list("pk", "run_id", "address")):
        addresses = {(run_id, _stored(address)): address for run_id, address in wanted}
        ours = waiting.filter(pk__in=[pk for pk, *key in letters if tuple(key) in addresses])
        for letter in list(ours.order_by("pk")):
            address = addresses[letter.run_id, letter.address]
            found.append((letter.run_id, address, wire.decode(vault.decrypt(letter.sealed))))
            letter.delete()
    runs = Run.objects.filter(pk__in=run_ids).order_by()
    news = {pk: rest for pk, *rest in runs.values_list("pk", "token_digest", "workspace__revision")}
    for run_id in run_ids:
        token, revision = news.get(run_id, (None, None))
        found.append((run_id, NEWS, {"token": token, "revision": revision}))
    return found


def _stored(address: str) -> str:
    """An address can hold a client's own text, which the database may be unable to store."""
    return hashlib.sha256(wire.encode(address)).hexdigest()
