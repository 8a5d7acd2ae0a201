"""Database work for the gateway, which runs outside Django's request cycle."""

import asyncio
import logging
import select
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any, TypeVar, TypeVarTuple

from django.db import Error, connection, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Model

from agentsettings.common.errors import Refusal, Unavailable, outage_behind
from agentsettings.server import shutdown

Args = TypeVarTuple("Args")
Result = TypeVar("Result")

THREADS = 3
RETRY_SECONDS = 1

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Share:
    """One caller's part of a shared commit."""

    order: tuple[int, ...]
    work: Callable[[], Any]
    outcome: asyncio.Future[Any]


class Database:
    """A few threads, each keeping its connection open. An outage raises `Unavailable`."""

    def __init__(self) -> None:
        self._connections: list[BaseDatabaseWrapper] = []
        self._turn = asyncio.Semaphore(1 if connection.vendor == "sqlite" else THREADS)
        self._threads = ThreadPoolExecutor(THREADS, "gateway-db", initializer=self._adopt)
        self._shares: list[Share] = []
        self._committing: asyncio.Task[None] | None = None

    async def __call__(self, work: Callable[[*Args], Result], *args: *Args) -> Result:
        def run() -> Result:
            own = connections["default"]
            if _was_hung_up_on(own):
                own.close()
            try:
                return work(*args)
            except Error as error:
                own.close()  # The thread's next job reconnects.
                if outage := outage_behind(error):
                    logger.error("The database failed: %s", error)
                    raise outage from error
                raise

        return await asyncio.get_running_loop().run_in_executor(self._threads, run)

    async def write(self, work: Callable[[*Args], Result], *args: *Args) -> Result:
        """For short, frequent writes. They queue here, which is faster than SQLite's retries."""
        async with self._turn:
            return await self(work, *args)

    async def write_together(
        self, order: tuple[int, ...], work: Callable[[*Args], Result], *args: *Args
    ) -> Result:
        """Shares a transaction with whatever else is waiting, and returns once that has committed.

        What `work` wrote is kept even if it raises a `Refusal`. Work is done by ascending `order`,
        so that two processes lock the same rows in the same order.
        """
        outcome: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._shares.append(Share(order, partial(work, *args), outcome))
        if self._committing is None:
            self._committing = asyncio.create_task(self._commit_until_none_wait())
        return await outcome

    async def patiently(self, work: Callable[[*Args], Result], *args: *Args) -> Result:
        """Retries until an outage ends. `work` may run twice, as a commit's reply can be lost."""
        while True:
            try:
                return await self.write(work, *args)
            except Unavailable:
                if shutdown.begun.is_set():
                    raise
                await asyncio.sleep(RETRY_SECONDS)

    def close(self) -> None:
        self._threads.shutdown()
        for adopted in self._connections:
            adopted.inc_thread_sharing()
            adopted.close()

    async def _commit_until_none_wait(self) -> None:
        while self._shares:
            async with self._turn:
                shares, self._shares = self._shares, []
                await self._commit(sorted(shares, key=lambda share: share.order))
        self._committing = None

    async def _commit(self, shares: list[Share]) -> None:
        try:
            outcomes = await self(_in_one_transaction, shares)
        except Exception as error:
            if len(shares) > 1 and not isinstance(error, Unavailable):
                for share in shares:  # One by one, so that a fault fails only its own call.
                    await self._commit([share])
                return
            outcomes = [error] * len(shares)
        for share, outcome in zip(shares, outcomes, strict=True):
            if share.outcome.cancelled():
                continue
            if isinstance(outcome, Exception):
                share.outcome.set_exception(outcome)
            else:
                share.outcome.set_result(outcome)

    def _adopt(self) -> None:
        self._connections.append(connections["default"])


def statement(sql: str, **models: type[Model]) -> str:
    """Fills in the models' names: with `run=Run`, `{run.table}` and `{run.person}`, a column.

    It is for the statements that every call makes. Built by the ORM, they would double its cost.
    """
    names = {
        key: SimpleNamespace(
            table=model._meta.db_table, **{f.name: f.column for f in model._meta.concrete_fields}
        )
        for key, model in models.items()
    }
    return sql.format(**names)


def _in_one_transaction(shares: list[Share]) -> list[Any]:
    outcomes = []
    with transaction.atomic():
        for share in shares:
            try:
                outcomes.append(share.work())
            except Refusal as refusal:
                outcomes.append(refusal)
    return outcomes


def _was_hung_up_on(idle: BaseDatabaseWrapper) -> bool:
    """PostgreSQL writes to an idle connection only to close it, so this needs no query."""
    if idle.vendor != "postgresql" or idle.connection is None:
        return False
    if idle.connection.closed:
        return True
    socket = select.poll()
    socket.register(idle.connection, select.POLLIN)
    return bool(socket.poll(0))
