"""What only real server processes can show."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.deployment import deployment
from tests.support.mcp import post
from tests.support.server import eventually
from tests.support.upstreams import STDIO, have_ended, pids_of

pytestmark = pytest.mark.processes


def call(deployed, token, name):
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name}}
    return post(deployed.url, token, message).json()["result"]


def test_two_workers_share_one_budget(tmp_path, upstream):
    with deployment(tmp_path, workers=2) as deployed, ThreadPoolExecutor(30) as threads:
        deployed.post("/mcps", name="hub", config={"url": upstream.url})
        token = deployed.launch(capability_allowlist=["hub.write"], ops_per_task=10)
        results = list(threads.map(lambda _: call(deployed, token, "hub.write"), range(30)))
        assert sum(result["isError"] for result in results) == 20
        assert len(upstream.calls) == 10


def test_children_die_with_a_server_that_is_killed(tmp_path):
    with deployment(tmp_path) as deployed:
        deployed.post("/mcps", name="hub", config=STDIO)
        token = deployed.launch(capability_allowlist=["hub.*"], autonomy_level="autonomous")
        pids = pids_of(call(deployed, token, "hub.about")["structuredContent"])
        deployed.kill()
        eventually(lambda: have_ended(pids))
