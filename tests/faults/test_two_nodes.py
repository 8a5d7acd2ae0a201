"""Two nodes and two runners on one database. Each race is lined up, so that it does happen.

To line one up, the test locks the contested row until the rivals are waiting for it.
"""

from collections import Counter
from concurrent.futures import wait
from contextlib import ExitStack

import pytest

from agentsettings.web.connections import REQUESTS_AT_ONCE
from tests.faults.clients import ASKS, PATIENCE, WRITES, audited, call, made, pending
from tests.faults.machinery import WAITING_FOR_A_LOCK, postgres
from tests.faults.runners import ended, queue, runner
from tests.support.deployment import Deployment
from tests.support.server import eventually
from tests.support.upstreams import Upstream

pytestmark = [pytest.mark.faults, pytest.mark.xdist_group("two nodes")]

# What the operator guide tells operators to allow for.
CONNECTIONS_PER_WORKER = 16


@pytest.fixture(scope="module")
def cluster():
    with postgres() as running:
        yield running


@pytest.fixture(scope="module")
def upstream():
    with Upstream() as running:
        yield running


@pytest.fixture(scope="module")
def nodes(cluster, upstream, tmp_path_factory):
    """Each has a runner."""
    pair = [Deployment(tmp_path_factory.mktemp("node"), 1, cluster.variables) for _ in range(2)]
    pair[0].bootstrap()
    pair[1].api.headers = pair[0].api.headers
    with ExitStack() as stack:
        for node in pair:
            stack.enter_context(node)
            stack.enter_context(runner(node, tmp_path_factory.mktemp("runner")))
        pair[0].post("/mcps", name="hub", config={"url": upstream.url})
        eventually(lambda: cluster.value("SELECT count(*) FROM runs_runner") == 2, PATIENCE)
        yield pair


@pytest.fixture(autouse=True)
def no_earlier_calls(upstream):
    upstream.calls.clear()


@pytest.mark.parametrize("budget", ["ops_per_task", "ops_per_hour", "max_tool_calls"])
def test_one_budget(nodes, cluster, upstream, threads, budget):
    token = nodes[0].launch(**WRITES | {budget: 10})
    for node in nodes * 4:
        call(node, token, "hub.write", key=budget)

    with cluster.lining_up(6):
        calls = [threads.submit(call, n, token, "hub.write", key=budget) for n in nodes * 15]

    answers = [each.result() for each in calls]
    assert (answers.count("write done"), sum(budget in each for each in answers)) == (2, 28)
    assert len(upstream.calls) == audited(nodes[1]).count(budget) == 10


def test_one_default(nodes, cluster, threads):
    slugs = [nodes[0].post("/profiles", name=f"Rival {n}")["slug"] for n in range(10)]

    with cluster.lining_up(10):
        promotions = [
            threads.submit(node.post, f"/profiles/{slug}/promote")
            for node, slug in zip(nodes * 5, slugs, strict=True)
        ]

    assert all(each.result()["is_workspace_default"] for each in promotions)
    first, second = (
        [each["slug"] for each in node.everything("/profiles") if each["is_workspace_default"]]
        for node in nodes
    )
    assert first == second
    assert len(first) == 1


@pytest.mark.parametrize("verbs", [("approve", "approve"), ("approve", "reject")], ids="-".join)
def test_one_decision(nodes, cluster, upstream, threads, verbs):
    def held():
        return len(nodes[0].everything("/audit", outcome="held"))

    token, before = nodes[0].launch(**ASKS), held()
    calls = [threads.submit(call, node, token, "hub.write", key="held") for node in nodes * 2]
    eventually(lambda: held() == before + 4, PATIENCE)
    path = f"/decisions/{pending(nodes[1])}"

    # People race to decide, and then the waiting calls race to act on it.
    with cluster.lining_up(4, "gateway_heldcall"):
        with cluster.lining_up(6):
            answers = [
                threads.submit(node.api.post, f"{path}/{verb}", json={})
                for node, verb in zip(nodes * 3, verbs * 3, strict=True)
            ]
        wait(answers, timeout=5)  # The sweep may hold them up, as it waits for the same row.
    assert Counter(each.result().status_code for each in answers) == {200: 1, 409: 5}

    [said] = {each.result() for each in calls}
    if nodes[0].api.get(path).json()["status"] == "approved":
        assert (said, made(upstream)) == ("write done", ["held"])
    else:
        assert ("rejected" in said, made(upstream)) == (True, [])


def test_one_claim(nodes, cluster, upstream):
    with cluster.connect() as connection:
        # The runners pass it by, until both join its group at once.
        nodes[0].post("/projects", name="far", required_worker_groups=["far"])
        profile = nodes[0].post("/profiles", name="Wanted", **WRITES)["slug"]
        wanted = nodes[0].post("/runs", project="far", profile=profile, prompt="wanted", queue=True)
        with cluster.lining_up(2):
            connection.execute("""UPDATE runs_runnertoken SET groups = '["far"]'""")
    prompts = [f"run {n}" for n in range(8)]
    runs = [wanted["id"], *map(queue, nodes * 4, prompts)]

    assert {ended(nodes[1], run)["status"] for run in runs} == {"succeeded"}
    assert sorted(made(upstream)) == [*prompts, "wanted"]
    claims = [nodes[0].everything("/audit", run=run, action="run.claimed") for run in runs]
    assert set(map(len, claims)) == {1}


def test_one_firing(nodes, cluster, upstream):
    profile = nodes[0].post("/profiles", name="Yearly", **WRITES)["slug"]
    schedule = {"project": "default", "profile": profile, "prompt": "fired", "cron": "0 0 1 1 *"}
    nodes[0].post("/schedules", name="yearly", **schedule)

    # The first node's sweep waits so long that its lease lapses, and the other sweeps too.
    with cluster.connect() as connection, cluster.lining_up(2):
        connection.execute("UPDATE triggers_schedule SET next_firing_at = now()")

    def fired():
        return [run for run in nodes[1].everything("/runs") if run["source"] == "schedule"]

    assert ended(nodes[0], eventually(fired, PATIENCE)[0]["id"])["status"] == "succeeded"
    assert (len(fired()), made(upstream)) == (1, ["fired"])
    assert cluster.value("SELECT count(*) FROM triggers_firing") == 1


def test_a_crowd_takes_turns_at_a_few_connections(nodes, cluster, threads):
    assert cluster.value("SHOW max_connections") == "100"
    clients = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend'"

    with cluster.lining_up(2 * REQUESTS_AT_ONCE):
        saves = [
            threads.submit(node.api.patch, "/workspace", json={"name": "Acme"}, timeout=PATIENCE)
            for node in nodes * 75
        ]
    counts = [cluster.value(clients)]
    while not all(save.done() for save in saves):
        counts.append(cluster.value(clients))

    assert {save.result().status_code for save in saves} == {200}
    assert max(counts) <= 2 * CONNECTIONS_PER_WORKER + 1  # One is counting.


def test_a_waiting_crowd_does_not_hold_up_tool_calls(nodes, cluster, threads):
    node = nodes[0]
    token = node.launch(**WRITES)

    with cluster.connect() as connection, connection.transaction():
        connection.execute("LOCK TABLE capabilities_memory")
        crowd = [threads.submit(node.api.get, "/memories", timeout=PATIENCE) for _ in range(40)]
        eventually(lambda: cluster.value(WAITING_FOR_A_LOCK) >= REQUESTS_AT_ONCE, PATIENCE)
        assert call(node, token, "hub.read", key="in a crowd") == "read done"
        assert not any(request.done() for request in crowd)

    assert {request.result().status_code for request in crowd} == {200}


def test_refreshes_of_a_hung_server_hold_up_nobody_and_ask_it_once(nodes, cluster, threads):
    node, crowd = nodes[0], 2 * REQUESTS_AT_ONCE
    begun = "SELECT count(*) FROM workspaces_auditevent WHERE action = 'mcp.connected'"
    with Upstream() as slow:
        node.post("/mcps", name="slow", config={"url": slow.url})
        earlier, slow.hangs = cluster.value(begun), True
        slow.headers.clear()
        try:
            refreshes = [threads.submit(node.post, "/mcps/slow/refresh") for _ in range(crowd)]
            eventually(lambda: cluster.value(begun) == earlier + crowd and slow.headers, PATIENCE)
            assert node.is_ready()
            assert node.api.get("/profiles").is_success
            assert not any(refresh.done() for refresh in refreshes)
            assert len(slow.headers) <= 2  # One may have been a probe of its protocol version.
        finally:
            slow.hangs = False
        assert {refresh.result()["health"] for refresh in refreshes} == {"healthy"}
    node.api.delete("/mcps/slow")
