"""How long `agentsettings run` keeps a developer waiting.

It is started with `--dry-run`, which has a real server resolve a plan. It takes turns with `python
-c pass`, and each figure is the median of 11 starts.
"""

import subprocess
import sys
import time
from statistics import median

import pytest

from tests.support.commands import COMMAND, environment

pytestmark = pytest.mark.benchmark

ROUNDS, MOST_SECONDS = 11, 0.5


def test_the_command_starts_in_under_half_a_second(deployed, tmp_path, report):
    variables = environment(
        HOME=str(tmp_path), AGENTSETTINGS_URL=deployed.url, AGENTSETTINGS_TOKEN=deployed.token
    )
    slug = deployed.post("/profiles", name="Bench", capability_allowlist=["up.*"])["slug"]
    bare = [sys.executable, "-c", "pass"]
    dry_run = [*COMMAND, "run", "default", "claude", "--profile", slug, "--dry-run"]

    def seconds(command):
        start = time.perf_counter()
        subprocess.run(command, env=variables, check=True, capture_output=True)
        return time.perf_counter() - start

    rounds = [(seconds(bare), seconds(dry_run)) for _ in range(ROUNDS)]
    python, ours = (median(side) for side in zip(*rounds, strict=True))
    row = {
        "Command": "run --dry-run",
        "Median ms": f"{ours * 1000:.0f}",
        "Bare Python ms": f"{python * 1000:.0f}",
        "Ratio": f"{ours / python:.1f}×",
    }
    report("Starting the command", [row])
    assert ours < MOST_SECONDS
