"""What a crowd of connected machines costs one worker.

The 200 machines are simulated, and are spread over 10 projects. Each checks in every 3 s with a
call for each second, and reports usage at every third check-in. The worker's CPU is read while they
all start a session, work for 7 check-ins, sit idle, and hear of a pause.
"""

import asyncio
import json
import subprocess
import sys
import time
from contextlib import closing

import pytest
import uvloop

from governor.protocol.machines import CHECK_IN, CHECK_IN_SECONDS, FRESH_SECONDS
from profiles.policy.portable import access_from_json
from tests.benchmarks.caller import Connection
from tests.benchmarks.processes import cpu_seconds
from tests.support.deployment import deployment
from tests.support.machines import Simulated

pytestmark = pytest.mark.benchmark

MACHINES, PROJECTS, ROUNDS, MOST_OF_A_CORE = 200, 10, 7, 0.5
REQUEST = {"model": "claude-sonnet-4-5", "input_tokens": 20_000, "output_tokens": 300}
ROUNDS_BETWEEN_USAGE = 3


def test_machines_at_work_take_under_half_a_core(tmp_path, report):
    with deployment(tmp_path) as deployed:
        fleet = subprocess.check_output(
            [sys.executable, "-m", "tests.benchmarks.fleet", str(MACHINES), str(PROJECTS)],
            env=deployed.environment | {"DJANGO_SETTINGS_MODULE": "agentsettings.settings"},
        )
        machines = [Simulated(None, credential=each) for each in json.loads(fleet)]
        for number, machine in enumerate(machines):
            machine.start(remote=f"git@git.example:app-{number % PROJECTS}")

        def measured(rounds, *, at_work=True):
            cpu, start = cpu_seconds(deployed.pid), time.perf_counter()
            uvloop.run(everyone(deployed.url, machines, rounds, at_work))
            return cpu_seconds(deployed.pid) - cpu, time.perf_counter() - start

        phases = {"Every session starts": measured(1)}
        phases["Each makes a call a second"] = cpu, wall = measured(ROUNDS)
        calls = deployed.api.get("/audit", params={"action": "tool.called", "limit": 1}).json()
        phases["Idle"] = measured(1, at_work=False)
        deployed.post("/workspace/pause")
        phases["A pause reaches them all"] = _, told_after = measured(1)

    rows = [
        {"What": what, "CPU s": f"{used:.2f}", "Wall s": f"{s:.1f}", "Cores": f"{used / s:.2f}"}
        for what, (used, s) in phases.items()
    ]
    report(f"{MACHINES} machines, in {PROJECTS} projects", rows)
    assert calls["count"] == MACHINES * (1 + ROUNDS) * CHECK_IN_SECONDS
    standings = [each for machine in machines for each in machine.standings.values()]
    assert sum(bool(access_from_json(s["terms"]["access"]).paused) for s in standings) == MACHINES
    assert cpu / wall < MOST_OF_A_CORE
    assert told_after <= FRESH_SECONDS


async def everyone(url, machines, rounds, at_work):
    """They check in evenly spread, each at the pace that the protocol sets."""
    start = time.perf_counter()

    async def one(place, machine):
        headers = {"authorization": f"Bearer {machine.credential}"}
        with closing(Connection(url, headers)) as connection:
            for turn in range(rounds):
                due = start + (turn + place / len(machines)) * CHECK_IN_SECONDS
                await asyncio.sleep(due - time.perf_counter())
                for second in range(CHECK_IN_SECONDS * at_work):
                    machine.call(machine.open[0], f"git diff --stat -- src/part{turn}{second}.py")
                if at_work and (turn + place) % ROUNDS_BETWEEN_USAGE == 0:
                    machine.add("used", machine.open[0], requests=[REQUEST])
                status, _, body = await connection.send("POST", CHECK_IN, machine.message())
                assert status == 200, body
                machine.take(json.loads(body))

    await asyncio.gather(*map(one, range(len(machines)), machines))
