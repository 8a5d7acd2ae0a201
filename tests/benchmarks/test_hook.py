"""How long a hook keeps an agent waiting: from starting it until it has its verdict.

Our hook and cc-safety-net's take turns on each command, and each figure is the median of 21 turns.
The gateway is on loopback, so a distant server would add one round trip. A second hook, which masks
the result, runs after each call and is not counted.
"""

import json
import subprocess
import time
from contextlib import closing
from statistics import median

import pytest

from governor.runner.agents import ADAPTERS
from governor.runner.hooks.gateway import Gateway
from governor.runner.hooks.helper import serving
from governor.runner.hooks.machine import RealMachine
from governor.runner.hooks.session import Session
from tests.benchmarks import safety_net

pytestmark = pytest.mark.benchmark

ROUNDS, MOST = 21, 0.5
# Each is only judged. Both hooks stop those that are marked.
COMMANDS = {
    "ls -la": False,
    "cd src && grep -rn TODO *.py | sort | head -20 > ../todo.txt": False,
    "git push": False,
    "cat .env": True,
    "git reset --hard": True,
}


def rows_of(medians):
    return [
        {
            "Command": f"`{command}`".replace("|", r"\|"),
            "Ours ms": f"{mine:.1f}",
            "cc-safety-net ms": f"{peer:.1f}",
            "Ratio": f"{mine / peer:.2f}",
        }
        for command, (mine, peer) in medians.items()
    ]


def test_a_verdict_takes_at_most_half_of_cc_safety_nets_time(deployed, tmp_path, report):
    """Ours includes the helper, the gateway under the starter rules, and the audit row."""
    subprocess.run(
        ["git", "init", "-q", "-b", "feature", checkout := tmp_path / "repo"], check=True
    )
    (checkout / "src").mkdir()
    token = deployed.launch(native_tools=["read", "edit", "shell"], autonomy_level="trusted")

    def ours(command):
        payload = safety_net.payload(command, checkout).encode()
        done = subprocess.run(hook.arguments, input=payload, capture_output=True, check=True)
        return bool(json.loads(done.stdout or "{}"))

    def theirs(command):
        return safety_net.stops(command, checkout=checkout, home=tmp_path)

    def milliseconds(stops, command):
        start = time.perf_counter()
        assert stops(command) == COMMANDS[command], (stops.__name__, command)
        return (time.perf_counter() - start) * 1000

    with closing(Gateway(f"{deployed.url}/mcp", token)) as gateway:
        machine = RealMachine.around(checkout)
        session = Session(ADAPTERS["claude"].dialect, machine, gateway.judge, {}, can_prompt=True)
        with serving(session.respond, tmp_path) as hook:
            medians = {}
            for command in COMMANDS:
                rounds = [[milliseconds(s, command) for s in (ours, theirs)] for _ in range(ROUNDS)]
                medians[command] = [median(side) for side in zip(*rounds, strict=True)]

    report("A hook's verdict", rows_of(medians))
    audited = [row for row in deployed.everything("/audit") if row["target"] == "native.shell"]
    assert len(audited) == ROUNDS * len(COMMANDS)
    assert all(mine <= MOST * peer for mine, peer in medians.values()), medians
