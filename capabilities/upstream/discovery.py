"""Asking a server for its tools, once, from ordinary synchronous code."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from capabilities.models import McpServer
from capabilities.upstream.targets import Target, target_of


def discover(server: McpServer) -> list[dict[str, Any]]:
    """Raises `UpstreamError`."""
    target = target_of(server)
    with ThreadPoolExecutor(1) as thread:  # The caller's may already have an event loop.
        return thread.submit(asyncio.run, _discover(target)).result()


async def _discover(target: Target) -> list[dict[str, Any]]:
    from capabilities.upstream.connection import Connection  # The SDK is slow to import.

    connection = Connection(target)
    try:
        await connection.client()
        return connection.tools
    finally:
        connection.close()
        await connection.task
