"""Backing up a server that is at work, and serving the result elsewhere."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from tests.support.mcp import connected, post
from tests.support.server import eventually
from tests.support.upstreams import Upstream

pytestmark = pytest.mark.processes

WRITE = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "hub.write"}}


@pytest.fixture
def upstream():
    with Upstream() as running:
        yield running


@pytest.fixture
def live(site, serve):
    source = site()
    server = serve(source)
    server.site = source
    server.bootstrap()
    return server


def test_a_backup_shows_one_moment_of_a_server_that_keeps_writing(live, site, tmp_path):
    acknowledged, done = [], Event()

    def keep_writing():
        while not done.is_set():
            acknowledged.append(live.post("/profiles", name=f"Busy {len(acknowledged)}")["slug"])

    with ThreadPoolExecutor(1) as thread:
        writing = thread.submit(keep_writing)
        try:
            eventually(lambda: acknowledged)
            earlier = set(acknowledged)
            live.site.run("backup", tmp_path / "backup.zip")
        finally:
            done.set()
        writing.result()

    target = site()
    target.run("restore", tmp_path / "backup.zip")
    tables = target.tables()
    busy = {row["id"]: row["slug"] for row in tables["profiles_profile"] if not row["built_in"]}
    assert earlier <= set(busy.values()) < set(acknowledged)
    assert busy.keys() <= {row["profile_id"] for row in tables["profiles_profileversion"]}
    created = [row for row in tables["workspaces_auditevent"] if row["action"] == "profile.created"]
    assert busy.keys() == {row["profile_id"] for row in created}


def test_an_approval_is_spent_once_while_secrets_and_api_tokens_live_on(
    upstream, live, site, serve, tmp_path
):
    live.post("/secrets", name="HUB", value="made-up-secret")
    config = {"url": upstream.url, "headers": {"X-Key": "${{ secrets.HUB }}"}}
    live.post("/mcps", name="hub", config=config)
    held = live.launch(
        capability_allowlist=["hub.write"], autonomy_level="supervised", interactive_approvals=True
    )
    with connected(live.url, held) as agent:
        call = agent.start("hub.write")
        eventually(lambda: live.api.get("/decisions").json()["items"])
        call.cancel()
    [decision] = live.api.get("/decisions").json()["items"]
    live.post(f"/decisions/{decision['id']}/approve")
    live.site.run("backup", tmp_path / "backup.zip")
    assert upstream.calls == []
    post(live.url, held, WRITE)
    assert len(upstream.calls) == 1

    target = site()
    target.run("restore", tmp_path / "backup.zip")
    restored = serve(target)
    assert post(restored.url, held, WRITE).status_code == 401
    assert len(upstream.calls) == 1

    upstream.headers.clear()
    restored.api.headers["Authorization"] = f"Bearer {live.token}"
    fresh = restored.launch(capability_allowlist=["hub.write"])
    assert not post(restored.url, fresh, WRITE).json()["result"]["isError"]
    assert upstream.headers[-1]["X-Key"] == "made-up-secret"
