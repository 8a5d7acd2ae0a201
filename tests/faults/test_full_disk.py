"""Each database fills a 128 MB tmpfs in a mount namespace. Skipped where the system allows none."""

import secrets
import shutil
from contextlib import ExitStack

import pytest

from tests.faults.clients import ASKS, PATIENCE, WRITES, audited, call, made, pending
from tests.faults.machinery import postgres, small_disk
from tests.support.server import eventually

pytestmark = pytest.mark.faults

FULL = "The database cannot be written to. Its disk may be full."


@pytest.fixture
def disk():
    with small_disk() as mounted:
        yield mounted


@pytest.fixture(params=["sqlite", "postgresql"])
def node(request, disk, start):
    """With its database on the disk."""

    def move_in(node):
        shutil.copytree(node.home, disk.from_outside / "home")
        node.environment["AGENTSETTINGS_HOME"] = str(disk.path / "home")
        node.command = [*disk.enter, *node.command]

    with ExitStack() as stack:
        if request.param == "sqlite":
            yield start({}, prepare=move_in)
        else:
            yield start(stack.enter_context(postgres(disk)).variables)


def until_refused(attempt):
    """Files have some room to spare. Returns the keys that fitted in it, and the refusal."""
    fitted = []
    while len(fitted) < 2000:
        if refusal := attempt(key := secrets.token_hex(8)):
            return fitted, refusal
        fitted.append(key)
    raise AssertionError("Nothing was refused.")


def test_writes_and_calls_are_refused_until_there_is_space(node, disk, upstream, gate, threads):
    def save(key):
        reply = node.api.post("/profiles", json={"name": key, "instructions": "Work. " * 100})
        return None if reply.is_success else (reply.status_code, reply.json()["detail"])

    def calling(tool):
        def attempt(key):
            answer = call(node, free, tool, key=key)
            return None if answer.endswith(" done") else answer

        return attempt

    free, asking = node.launch(**WRITES), node.launch(**ASKS)
    under_way = threads.submit(call, node, asking, "hub.write", key="slow approved")
    node.post(f"/decisions/{pending(node)}/approve")
    eventually(lambda: upstream.calls, PATIENCE)
    waiting = threads.submit(call, node, asking, "hub.write", key="waiting")
    decision = pending(node)

    with disk.full():
        saved, refusal = until_refused(save)
        assert refusal == (503, FULL)
        called = []
        for tool in ("hub.write", "hub.read"):
            fitted, refusal = until_refused(calling(tool))
            assert FULL in refusal
            called += fitted
        gate.set()
        assert set(saved) <= {each["name"] for each in node.everything("/profiles")}
        assert sorted(made(upstream)) == sorted(audited(node)) == sorted([*called, "slow approved"])

    assert save("After") is None
    node.post(f"/decisions/{decision}/approve")
    assert (under_way.result(), waiting.result()) == ("write done", "write done")
    expected = sorted([*called, "slow approved", "waiting"])
    assert sorted(made(upstream)) == sorted(audited(node)) == expected
