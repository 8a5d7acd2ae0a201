"""What a second worker adds to the gateway.

Thirty-two callers, each with its own run, relay calls to the echo server through one worker and
through two, on PostgreSQL. The deployments take turns for 9 rounds of 2 s. `TEST_DATABASE_URL`
names a server to use in place of the throw-away cluster.
"""

import os
from contextlib import ExitStack
from statistics import median

import pytest

from tests.benchmarks.load import Target, measure, ratio
from tests.support.deployment import deployment

pytestmark = [
    pytest.mark.benchmark,
    pytest.mark.skipif(not os.environ.get("TEST_DATABASE_URL"), reason="It needs PostgreSQL."),
]

ROUNDS, SECONDS, CALLERS = 9, 2, 32
# Modest, because on two cores the workers compete with PostgreSQL, the callers and the upstream.
LEAST_GROWTH = 1.1


@pytest.fixture
def targets(tmp_path, upstream):
    def serving(workers):
        (directory := tmp_path / str(workers)).mkdir()
        deployed = stack.enter_context(
            deployment(directory, workers, AGENTSETTINGS_READS_PER_MINUTE=10**9)
        )
        deployed.post("/mcps", name="up", label="Echo", config={"url": upstream.url})
        deployed.post("/profiles", name="Echo", capability_allowlist=["up.echo"])
        # The calls of one run would queue for the row that counts them.
        runs = [deployed.post("/runs", project="default", profile="echo") for _ in range(CALLERS)]
        tokens = [run["token"] for run in runs]
        return Target(f"{deployed.url}/mcp", tokens, deployed.pid)

    with ExitStack() as stack:
        yield {workers: serving(workers) for workers in (1, 2)}


def test_a_second_worker_raises_throughput(targets, report):
    samples = {workers: [] for workers in targets}
    for target in targets.values():
        measure(target, CALLERS, SECONDS)  # Warms it up.
    for number in range(ROUNDS):
        for workers in sorted(targets, reverse=number % 2):
            samples[workers].append(measure(targets[workers], CALLERS, SECONDS))

    rates = {workers: [each.calls_per_second for each in samples[workers]] for workers in targets}
    rows = [
        {
            "Workers": workers,
            "Calls/s": f"{median(rates[workers]):,.0f}",
            "Growth": f"{ratio(rates[workers], rates[1]):.2f}×",
            "CPU ms/call": f"{median(each.cpu_ms_per_call for each in taken):.2f}",
            "Cores used": f"{median(each.cores for each in taken):.2f}",
        }
        for workers, taken in samples.items()
    ]
    report(f"The gateway on PostgreSQL, with {os.cpu_count()} cores for everything", rows)
    assert ratio(rates[2], rates[1]) >= LEAST_GROWTH
