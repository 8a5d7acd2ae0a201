"""PostgreSQL stops at once, with one call held, one being made and a run under way.

It is also restarted cleanly under an idle server.
"""

import pytest

from tests.faults.clients import ASKS, PATIENCE, WRITES, audited, call, made, pending, signed_in
from tests.faults.runners import ended, queue, runner
from tests.support.mcp import connected
from tests.support.pages import text
from tests.support.server import eventually

pytestmark = pytest.mark.faults

DOWN = "The database is unavailable. Try again in a moment."


def said(future):
    return future.result(PATIENCE).content[0].text


def test_a_crash_is_reported_and_everything_carries_on(cluster, upstream, gate, start, tmp_path):
    node = start(cluster.variables)
    free, asking = node.launch(**WRITES), node.launch(**ASKS)
    with (
        signed_in(node) as owner,
        connected(node.url, asking) as agent,
        runner(node, tmp_path / "runner"),
    ):
        run = queue(node, "slow run")
        under_way = agent.start("hub__write", key="slow approved")
        node.post(f"/decisions/{pending(node)}/approve")
        eventually(lambda: len(upstream.calls) == 2, PATIENCE)
        waiting = agent.start("hub__write", key="waiting")
        decision = pending(node)

        cluster.stop("immediate")
        gate.set()

        save = node.api.post("/profiles", json={"name": "Lost"})
        assert (save.status_code, save.json()) == (503, {"detail": DOWN})
        page = owner.client.get("/w/acme/inbox")
        assert (page.status_code, DOWN in text(page)) == (503, True)
        assert owner.client.get("/healthz").status_code == 503
        assert {call(node, free, "hub.write", key="refused") for _ in range(5)} == {f"503: {DOWN}"}

        cluster.start()

        assert owner.get("/w/acme/inbox").url.path == "/w/acme/inbox"
        node.post(f"/decisions/{decision}/approve")
        assert (said(under_way), said(waiting)) == ("write done", "write done")
        assert ended(node, run)["answer"] == "write done"
    assert (
        sorted(made(upstream)) == sorted(audited(node)) == ["slow approved", "slow run", "waiting"]
    )


def test_a_restart_while_idle_goes_unnoticed(cluster, start, threads):
    node = start(cluster.variables)
    token = node.launch(**WRITES)

    def burst():
        return set(threads.map(lambda _: call(node, token, "hub.write", key="any"), range(12)))

    assert burst() == {"write done"}
    cluster.stop()
    cluster.start()
    assert burst() == {"write done"}


def test_a_call_is_refused_if_its_audit_row_alone_cannot_be_written(cluster, upstream, start):
    node = start(cluster.variables)
    token = node.launch(**WRITES | {"ops_per_task": 1})
    with cluster.connect() as connection:
        connection.execute(
            """CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN RAISE io_error; END';
            CREATE TRIGGER fail BEFORE INSERT ON workspaces_auditevent EXECUTE FUNCTION fail()"""
        )
        for tool in ("hub.read", "hub.write"):
            assert "cannot be audited" in call(node, token, tool, key="refused")
        assert node.api.post("/profiles", json={"name": "Unaudited"}).status_code == 503
        connection.execute("DROP TRIGGER fail ON workspaces_auditevent")

    assert node.api.get("/profiles/unaudited").status_code == 404
    assert call(node, token, "hub.write", key="still paid for") == "write done"
    assert made(upstream) == ["still paid for"]
