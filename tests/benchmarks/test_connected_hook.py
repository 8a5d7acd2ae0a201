"""What being connected costs a client that someone starts plainly.

A verdict is timed as in `test_hook.py`, on the same commands. A session's start is the median of 11
with the machine's helper running. Without it, as after a reboot, it is the median of 3, and has no
limit.
"""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from statistics import median

import pytest

from governor.runner.everyday.helper import control
from tests.benchmarks import safety_net
from tests.benchmarks.test_hook import COMMANDS, MOST, ROUNDS, rows_of
from tests.support.laptops import Laptop

pytestmark = pytest.mark.benchmark

STARTS, COLD_STARTS, MOST_MS_LATER = 11, 3, 300


@pytest.fixture
def laptop(deployed, tmp_path):
    tools = ["read", "edit", "shell"]
    profile = {"persona": "Be terse.", "native_tools": tools, "autonomy_level": "trusted"}
    deployed.post(f"/profiles/{deployed.post('/profiles', name='Dev', **profile)['slug']}/promote")
    with Laptop(tmp_path / "laptop", deployed.url, deployed.token) as laptop:
        laptop.run("git", "checkout", "-qb", "feature")
        (laptop.checkout / "src").mkdir()
        yield laptop.connect("claude")


def fire(laptop, event, payload):
    """As Claude Code does: each hook that `connect` wrote, together, through a shell."""
    settings = json.loads((laptop.home / ".claude/settings.json").read_text())
    lines = [hook["command"] for each in settings["hooks"][event] for hook in each["hooks"]]
    attended = {"CLAUDE_CODE_SESSION_ATTENDED": "1", "CLAUDE_CODE_ENTRYPOINT": "cli"}
    options = {"env": laptop.environment | attended, "input": json.dumps(payload), "text": True}
    with ThreadPoolExecutor(len(lines)) as pool:
        start = time.perf_counter()
        said = list(
            pool.map(lambda line: subprocess.check_output(line, shell=True, **options), lines)
        )
        return (time.perf_counter() - start) * 1000, "".join(said)


def test_a_connected_verdict_takes_at_most_half_of_cc_safety_nets_time(
    deployed, laptop, tmp_path, report
):
    """Ours includes the shell, the starter rules, and writing the audit event to disk."""

    def ours(command):
        payload = json.loads(safety_net.payload(command, laptop.checkout))
        milliseconds, said = fire(laptop, "PreToolUse", payload | {"permission_mode": "default"})
        assert bool(said) == COMMANDS[command], command
        return milliseconds

    def theirs(command):
        start = time.perf_counter()
        stops = safety_net.stops(command, checkout=laptop.checkout, home=tmp_path)
        assert stops == COMMANDS[command], command
        return (time.perf_counter() - start) * 1000

    medians = {}
    for command in COMMANDS:
        rounds = [(ours(command), theirs(command)) for _ in range(ROUNDS)]
        medians[command] = [median(side) for side in zip(*rounds, strict=True)]

    report("A connected hook's verdict", rows_of(medians))
    assert control.status(laptop.folder, laptop.checkout)["waiting_events"] == 0
    audited = [row for row in deployed.everything("/audit") if row["target"] == "native.shell"]
    assert len(audited) == ROUNDS * len(COMMANDS)
    assert all(mine <= MOST * peer for mine, peer in medians.values()), medians


def test_a_session_starts_at_most_300_ms_later(deployed, laptop, report):
    """Claude Code's start is the slowest, since eight hooks share its briefing."""
    conversations = map(str, count())

    def start(*, is_cold):
        if is_cold:
            control.stop(laptop.folder)
        where = {"session_id": next(conversations), "cwd": str(laptop.checkout)}
        payload = {"hook_event_name": "SessionStart", **where}
        milliseconds, said = fire(laptop, "SessionStart", payload)
        assert said.count("Be terse.") == 1
        return milliseconds

    warm = median(start(is_cold=False) for _ in range(STARTS))
    cold = median(start(is_cold=True) for _ in range(COLD_STARTS))

    rows = [("Running", warm), ("Not running, as after a reboot", cold)]
    report(
        "A session's start", [{"Helper": state, "Later by ms": f"{ms:.0f}"} for state, ms in rows]
    )
    assert len(deployed.everything("/runs")) == STARTS + COLD_STARTS
    assert warm <= MOST_MS_LATER
