"""Database work for the gateway, which runs outside Django's request cycle."""

import asyncio
import logging
import select
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from typing import TypeVar, TypeVarTuple

from django.db import Error, connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Model

from agentsettings.common.errors import Unavailable, outage_behind
from agentsettings.server import shutdown

Args = TypeVarTuple("Args")
Result = TypeVar("Result")

THREADS = 3
RETRY_SECONDS = 1

logger = logging.getLogger(__name__)


class Database:
    """A few threads, each keeping its connection open. An outage raises `Unavailable`."""

    def __init__(self) -> None:
        self._connections: list[BaseDatabaseWrapper] = []
        self._turn = asyncio.Semaphore(1 if connection.vendor == "sqlite" else THREADS)
        self._threads = ThreadPoolExecutor(THREADS, "gateway-db", initializer=self._adopt)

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


def _was_hung_up_on(idle: BaseDatabaseWrapper) -> bool:
    """PostgreSQL writes to an idle connection only to close it, so this needs no query."""
    if idle.vendor != "postgresql" or idle.connection is None:
        return False
    if idle.connection.closed:
        return True
    socket = select.poll()
    socket.register(idle.connection, select.POLLIN)
    return bool(socket.poll(0))
