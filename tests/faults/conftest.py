"""Faults, done to real servers, runners and PostgreSQL clusters with default settings.

The runners' agent is a script that makes one call, and the upstream server counts what reaches it.
Power cuts and network partitions are not tested.
"""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.faults.clients import PATIENCE
from tests.faults.machinery import postgres
from tests.support.deployment import Deployment


@pytest.fixture
def cluster():
    with postgres() as running:
        yield running


@pytest.fixture
def gate(upstream):
    """Until it is set, the upstream does not answer a write whose key starts with "slow"."""

    async def write(context, arguments):
        if arguments["key"].startswith("slow"):
            await asyncio.to_thread(opened.wait, 2 * PATIENCE)
        return {"content": [{"type": "text", "text": "write done"}]}

    opened, upstream.handlers["write"] = threading.Event(), write
    yield opened
    opened.set()


@pytest.fixture
def start(tmp_path, upstream):
    """Starts a bootstrapped node, with the upstream as its MCP server "hub"."""

    def node(variables, workers=1, prepare=lambda node: None):
        nodes.append(new := Deployment(tmp_path / "node", workers, variables))
        new.bootstrap()
        prepare(new)
        new.start()
        new.post("/mcps", name="hub", config={"url": upstream.url})
        return new

    nodes = []
    yield node
    for each in nodes:
        each.kill()


@pytest.fixture
def threads():
    pool = ThreadPoolExecutor(300)
    yield pool
    pool.shutdown(wait=False)
