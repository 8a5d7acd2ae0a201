"""What one read-tier call costs, with authentication, policy and audit on."""

import random
from contextlib import ExitStack
from statistics import median

import pytest

from tests.benchmarks.load import Target, measure, memory_mb, ratio
from tests.benchmarks.peers import PEERS

pytestmark = pytest.mark.benchmark

OURS = "Agent Settings"
ROUNDS, SECONDS, CALLERS = 7, 0.8, 16
LEAST_ADVANTAGE, MOST_MEMORY_MB = 3, 160


@pytest.fixture
def targets(tmp_path, upstream, deployed):
    token = deployed.launch(capability_allowlist=["up.echo"])
    with ExitStack() as stack:
        yield {
            "Direct": upstream,
            OURS: Target(f"{deployed.url}/mcp", [token], deployed.pid),
            **{
                name: stack.enter_context(peer(tmp_path, upstream.url))
                for name, peer in PEERS.items()
            },
        }


def test_a_read_tier_call(targets, deployed, report):
    alone, crowded = interleaved(targets)
    cpu = {name: [sample.cpu_ms_per_call for sample in alone[name]] for name in targets}
    rate = {name: [sample.calls_per_second for sample in crowded[name]] for name in targets}
    memory = {name: memory_mb(target.pid) for name, target in targets.items()}
    faster = {name: ratio(rate[OURS], rate[name]) for name in PEERS}
    cheaper = {name: ratio(cpu[name], cpu[OURS]) for name in PEERS}

    rows = [
        {
            "Target": name,
            "Calls/s": f"{median(rate[name]):,.0f}",
            "CPU ms/call": f"{median(cpu[name]):.2f}",
            "RSS MB": f"{memory[name]:.0f}",
            "Our calls/s ÷ theirs": f"{faster[name]:.1f}×" if name in faster else "",
            "Their CPU ÷ ours": f"{cheaper[name]:.1f}×" if name in cheaper else "",
        }
        for name in targets
    ]
    report("A read-tier call", rows)

    audited = len(deployed.everything("/audit", q="up.echo"))
    assert audited >= sum(sample.calls for sample in alone[OURS] + crowded[OURS])
    assert memory[OURS] < MOST_MEMORY_MB
    assert min(faster.values()) >= LEAST_ADVANTAGE, faster
    assert min(cheaper.values()) >= LEAST_ADVANTAGE, cheaper


def interleaved(targets):
    """Each target's samples with one caller and with many, in an order that favours none."""
    alone, crowded = ({name: [] for name in targets} for _ in range(2))
    for target in targets.values():
        measure(target, CALLERS, SECONDS)  # Warms it up.
    for number in range(ROUNDS):
        for name in random.Random(number).sample(list(targets), len(targets)):
            alone[name].append(measure(targets[name], 1, SECONDS))
            crowded[name].append(measure(targets[name], CALLERS, SECONDS))
    return alone, crowded
