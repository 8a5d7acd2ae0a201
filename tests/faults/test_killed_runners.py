"""An isolated runner and one that is not are each killed in the middle of a call."""

import pytest

from tests.faults.clients import PATIENCE, made
from tests.faults.runners import descendants, ended, queue, runner
from tests.support.server import eventually
from tests.support.upstreams import have_ended

pytestmark = pytest.mark.faults


def test_their_runs_are_retried_or_failed_and_leave_no_process(
    cluster, upstream, gate, start, tmp_path
):
    node = start(cluster.variables)
    retried, failed = queue(node, "slow twice", attempts=2), queue(node, "slow once")
    with (
        runner(node, tmp_path / "plain") as plain,
        runner(node, tmp_path / "isolated", isolated=True) as isolated,
    ):
        eventually(lambda: len(upstream.calls) == 2, PATIENCE)
        families = [descendants(process.pid) for process in (plain, isolated)]
    # Leaving killed them. Each had at least an agent and its child.
    assert min(map(len, families)) >= 2
    eventually(lambda: all(map(have_ended, families)))
    gate.set()

    with runner(node, tmp_path / "next"):
        second, only = ended(node, retried), ended(node, failed)

    assert (second["status"], second["answer"]) == ("succeeded", "write done")
    assert (only["status"], only["failure"]) == ("failed", "abandoned")
    assert sorted(made(upstream)) == ["slow once", "slow twice", "slow twice"]
