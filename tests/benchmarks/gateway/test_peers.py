"""A read-tier call, with authentication, policy, budget and audit, beside other gateways.

All targets relay `tools/call` to the same echo server, in a network namespace with only loopback.
`governed.py` has our set-up, and `peers.py` theirs. "Direct" is the callers and the echo server
with no gateway between them.

After a warm-up, the targets take turns for 5 rounds. In each, a target serves one caller for 0.25
s, and then 16 callers for 1 s. RSS is the main process's, at the end.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import pytest

from tests.benchmarks.gateway.figures import capacity, capacity_cells, rates
from tests.benchmarks.gateway.peers import PEERS
from tests.benchmarks.gateway.personal import personal_and_capped
from tests.benchmarks.load import CALLERS, in_turns, measure, ratio
from tests.benchmarks.processes import resident_mb

pytestmark = pytest.mark.benchmark

OURS, DIRECT = "Agent Settings", "Direct"
CAPPED = "Agent Settings, with personal credentials and caps"
ROUNDS, SECONDS = 5, 1
LEAST_ADVANTAGE = {"ContextForge": 10, "LiteLLM": 10, "FastMCP": 1}
# Any nearer to the direct rate, and the callers or the echo server could be what limits us.
MOST_OF_DIRECT = 1 / 3


@pytest.fixture
def targets(tmp_path, tmp_path_factory, upstream, gateway):
    with ExitStack() as stack:
        with ThreadPoolExecutor() as threads:  # They are slow to start.
            peers = {
                name: threads.submit(stack.enter_context, peer(tmp_path, upstream.url))
                for name, peer in PEERS.items()
            }
        started = {name: peer.result() for name, peer in peers.items()}
        capped = stack.enter_context(personal_and_capped(tmp_path_factory.mktemp("own"), upstream))
        yield {DIRECT: upstream, OURS: gateway.target("up"), CAPPED: capped, **started}


def test_calls_a_second_beside_other_gateways(targets, gateway, report):
    for target in targets.values():
        measure(target, CALLERS, SECONDS / 2)  # Warms it up.
    trials = {name: partial(capacity, target, SECONDS) for name, target in targets.items()}
    rounds = in_turns(ROUNDS, trials)
    advantage = {name: ratio(rates(rounds[OURS]), rates(rounds[name])) for name in targets}

    rows = [
        {
            "Target": name,
            **capacity_cells(rounds[name]),
            "RSS MB": f"{resident_mb(target.pid):.0f}",
            "Our calls/s ÷ theirs": "" if name == OURS else f"{advantage[name]:.2f}×",
        }
        for name, target in targets.items()
    ]
    report("Beside other gateways", rows)

    assert gateway.audited() == gateway.calls.total
    assert advantage[DIRECT] <= MOST_OF_DIRECT
    missed = [
        (ours, peer)
        for ours in (OURS, CAPPED)
        for peer, least in LEAST_ADVANTAGE.items()
        if ratio(rates(rounds[ours]), rates(rounds[peer])) <= least
    ]
    assert missed == []
