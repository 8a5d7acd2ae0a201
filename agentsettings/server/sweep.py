"""Periodic housekeeping. Every node offers to sweep; a lease in the database picks one."""

import asyncio
import logging
from collections.abc import Callable, Sequence

from django.core.cache import cache
from django.db import connections

from agentsettings.server import tuning

INTERVAL_SECONDS = 15

logger = logging.getLogger(__name__)


def sweep(jobs: Sequence[Callable[[], object]]) -> None:
    if not cache.add("sweep-lease", True, timeout=INTERVAL_SECONDS - 1):
        return
    for job in jobs:
        try:
            job()
        except Exception:
            logger.exception("Sweep job %s failed", job.__name__)


async def sweep_forever(jobs: Sequence[Callable[[], object]]) -> None:
    def sweep_and_disconnect() -> None:
        try:
            sweep(jobs)
        except Exception:
            logger.exception("Could not take the sweep lease")
        finally:
            connections.close_all()
            tuning.release_memory()

    while True:
        await asyncio.sleep(INTERVAL_SECONDS)
        await asyncio.to_thread(sweep_and_disconnect)
