"""Runs Django's background tasks, on one thread of each web process."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from uuid import uuid4

from django.db import connections
from django.utils import timezone
from django_tasks_db.management.commands.db_worker import Worker
from django_tasks_db.models import DBTaskResult

from agentsettings.common.errors import outage_behind

POLL_SECONDS = 1
GRACE_SECONDS = 10
KEEP_TASKS = timedelta(days=1)

logger = logging.getLogger(__name__)


@asynccontextmanager
async def working() -> AsyncIterator[None]:
    """On leaving, the task in hand gets a little time to finish, and no other starts."""
    worker, stopping = batch_worker(), threading.Event()
    thread = threading.Thread(target=_work, args=[worker, stopping], name="worker", daemon=True)
    thread.start()
    try:
        yield
    finally:
        worker.running = False
        stopping.set()
        await asyncio.to_thread(thread.join, GRACE_SECONDS)


def prune_tasks() -> None:
    """Any task that started a day ago has finished, or its worker was killed."""
    DBTaskResult.objects.filter(started_at__lt=timezone.now() - KEEP_TASKS).delete()


def batch_worker() -> Worker:
    """A worker whose `run` returns once no task is ready.

    The `db_worker` command would install signal handlers, which only the main thread may do.
    """
    return Worker(
        queue_names=["*"],
        excluded_queue_names=[],
        backend_name="default",
        worker_id=uuid4().hex,
        batch=True,
        interval=POLL_SECONDS,
        startup_delay=False,
        max_tasks=None,
    )


def _work(worker: Worker, stopping: threading.Event) -> None:
    while not stopping.wait(POLL_SECONDS):
        try:
            # The worker's own poll takes SQLite's write lock. This one only reads.
            if DBTaskResult.objects.ready().exists():
                worker.run()
        except Exception as error:
            is_bug = not outage_behind(error)
            logger.error("Could not run background tasks: %s", error, exc_info=is_bug)
            connections.close_all()
    connections.close_all()
