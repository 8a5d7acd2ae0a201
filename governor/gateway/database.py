"""Database work for the gateway, which runs outside Django's request cycle."""

import asyncio
import json
import logging
import select
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, TypeVarTuple

from django.db import Error, connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.utils import timezone

from agentsettings.common.errors import Unavailable, outage_behind
from agentsettings.server import shutdown

Args = TypeVarTuple("Args")
Result = TypeVar("Result")

THREADS = 3
RETRY_SECONDS = 1

logger = logging.getLogger(__name__)

REVISION_FOR_TOKEN = """
    SELECT workspace.revision FROM runs_run run
    JOIN workspaces_workspace workspace ON workspace.id = run.workspace_id
    JOIN workspaces_user person ON person.id = run.person_id
    WHERE run.token_digest = %s AND run.status = 'running' AND person.is_active
"""
TAKE_READ = """
    INSERT INTO gateway_readwindow AS used (run_id, minute, calls) VALUES (%s, %s, 1)
    ON CONFLICT (run_id) DO UPDATE SET
        calls = CASE WHEN used.minute < excluded.minute THEN 1 ELSE used.calls + 1 END,
        minute = CASE WHEN used.minute < excluded.minute THEN excluded.minute ELSE used.minute END
    WHERE used.minute < excluded.minute OR used.calls < %s
"""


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
        """For short, frequent writes. SQLite would make rivals sleep and retry; here they queue."""
        async with self._turn:
            return await self(work, *args)

    async def patiently(self, work: Callable[[*Args], Result], *args: *Args) -> Result:
        """Waits out an outage. The work must bear repeating: a commit's reply can be lost."""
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


def _was_hung_up_on(idle: BaseDatabaseWrapper) -> bool:
    """PostgreSQL speaks to an idle client only to say goodbye, so this needs no round trip."""
    if idle.vendor != "postgresql" or idle.connection is None:
        return False
    if idle.connection.closed:
        return True
    socket = select.poll()
    socket.register(idle.connection, select.POLLIN)
    return bool(socket.poll(0))


def revision_for_token(digest: str) -> int | None:
    """The revision of the token's workspace, or None if the token opens nothing."""
    with connection.cursor() as cursor:
        cursor.execute(REVISION_FOR_TOKEN, [digest])
        row = cursor.fetchone()
    return row[0] if row else None


def take_read(run_id: int, minute: int, limit: int) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(TAKE_READ, [run_id, minute, limit])
        return bool(cursor.rowcount)


def insert_audit_event(detail: dict[str, Any], **columns: Any) -> int:
    columns["detail"] = json.dumps(detail)
    columns["created_at"] = connection.ops.adapt_datetimefield_value(timezone.now())
    names, slots = ", ".join(columns), ", ".join(["%s"] * len(columns))
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO workspaces_auditevent ({names}) VALUES ({slots}) RETURNING id",
            list(columns.values()),
        )
        return int(cursor.fetchall()[0][0])
