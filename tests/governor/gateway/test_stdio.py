import os
import signal

import pytest

from capabilities.mcps.client import pool
from capabilities.mcps.client.targets import UpstreamError
from capabilities.mcps.services import server_disable
from governor.gateway import forwarding
from tests.support.server import eventually
from tests.support.upstreams import STDIO, add_server, have_ended, pids_of

FULL = {
    "capability_allowlist": ["supacloud.full"],
    "ops_per_task": 100,
    "autonomy_level": "autonomous",
}


@pytest.fixture(autouse=True)
def quick_tidying(monkeypatch):
    monkeypatch.setattr(forwarding, "TIDY_SECONDS", 0.05)


def test_a_child_gets_a_clean_environment(connect, owner):
    add_server(owner, STDIO | {"env": {"COLOUR": "teal"}})
    environment = connect(**FULL).result("hub__about")["environment"]
    assert environment["COLOUR"] == "teal"
    assert "AGENTSETTINGS_SECRET_KEY" in os.environ.keys() - environment.keys()


def test_each_run_has_one_child_whose_whole_group_ends_when_it_is_disabled(connect, owner):
    add_server(owner, STDIO)
    calls = [
        agent.start("hub__about") for agent in (connect(**FULL), connect(**FULL)) for _ in range(10)
    ]
    answers = [call.result().structured_content for call in calls]
    assert sorted(answer["calls"] for answer in answers) == sorted(2 * [*range(1, 11)])
    pids = [*pids_of(answers[0]), *pids_of(answers[-1])]
    assert len(set(pids)) == 4
    server_disable(owner, "hub")
    eventually(lambda: have_ended(pids))


def test_children_are_bounded_and_expire_when_idle(connect, owner, monkeypatch, settings):
    settings.MAX_STDIO_SERVERS = 1
    for name in ("first", "second"):
        add_server(owner, STDIO, name)
    agent = connect(**FULL)
    first, second = (pids_of(agent.result(f"{name}__about")) for name in ("first", "second"))
    eventually(lambda: have_ended(first))
    assert not have_ended(second)
    monkeypatch.setattr(pool, "IDLE_CHILD_SECONDS", 0)
    eventually(lambda: have_ended(second))


def test_a_child_that_dies_is_explained_and_replaced(connect, owner):
    add_server(owner, STDIO | {"env": {"TOKEN": "made-up-credential"}})
    agent = connect(**FULL)
    refusal = agent.refusal("hub__die")
    assert "starting with [redacted] out of memory" in refusal
    pids = pids_of(agent.result("hub__about"))
    os.kill(pids[0], signal.SIGKILL)
    eventually(lambda: have_ended(pids))
    assert pids_of(agent.result("hub__about")) != pids


def test_a_missing_launcher_is_named(owner):
    with pytest.raises(UpstreamError, match="needs no-such-launcher, which is not installed") as e:
        add_server(owner, {"command": "no-such-launcher"})
    assert e.value.health == "missing_launcher"
