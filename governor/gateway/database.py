"""Database work for the gateway, which runs outside Django's request cycle."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

from django.db import InterfaceError, OperationalError, connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper

Args = TypeVarTuple("Args")
Result = TypeVar("Result")

THREADS = 3


class Database:
    """A few threads, each keeping its connection open."""

    def __init__(self) -> None:
        self._connections: list[BaseDatabaseWrapper] = []
        self._turn = asyncio.Semaphore(1 if connection.vendor == "sqlite" else THREADS)
        self._threads = ThreadPoolExecutor(THREADS, "gateway-db", initializer=self._adopt)

    async def __call__(self, work: Callable[[*Args], Result], *args: *Args) -> Result:
        def run() -> Result:
            try:
                return work(*args)
            except (InterfaceError, OperationalError):
                connections["default"].close()  # The thread's next job reconnects.
                raise

        return await asyncio.get_running_loop().run_in_executor(self._threads, run)

    async def write(self, work: Callable[[*Args], Result], *args: *Args) -> Result:
        """For short, frequent writes. SQLite would make rivals sleep and retry; here they queue."""
        async with self._turn:
            return await self(work, *args)

    def close(self) -> None:
        self._threads.shutdown()
        for adopted in self._connections:
            adopted.inc_thread_sharing()
            adopted.close()

    def _adopt(self) -> None:
        self._connections.append(connections["default"])
