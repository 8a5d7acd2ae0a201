"""What calls that wait for a person cost the calls that do not.

Each of 5 rounds times one caller for 1.2 s, holds 200 calls on the same worker, and times the
caller again. The figure is the median of the rounds' ratios.
"""

import asyncio
import time
from statistics import median

import pytest
import uvloop

from tests.benchmarks.caller import calling
from tests.benchmarks.processes import resident_mb

pytestmark = pytest.mark.benchmark

HELD, ROUNDS, SECONDS, MOST_SLOWDOWN = 200, 5, 1.2, 1.5


def test_held_calls_leave_ordinary_ones_alone(deployed, upstream, report):
    deployed.post("/mcps", name="gated", config={"url": upstream.url})
    deployed.api.patch("/mcps/gated/tools/echo", json={"tier": "ops"}).raise_for_status()
    rounds = [uvloop.run(idle_then_holding(deployed)) for _ in range(ROUNDS)]
    slowdown = median(holding / idle for idle, holding in rounds)
    idle, holding = (median(side) for side in zip(*rounds, strict=True))
    row = {
        "Held calls": HELD,
        "Median ms, idle": f"{idle:.2f}",
        "Median ms, holding": f"{holding:.2f}",
        "Ratio": f"{slowdown:.2f}×",
        "RSS MB": f"{resident_mb(deployed.pid):.0f}",
    }
    report("An ordinary call while others are held", [row])
    assert slowdown <= MOST_SLOWDOWN


async def idle_then_holding(deployed):
    url, ordinary = f"{deployed.url}/mcp", deployed.launch(capability_allowlist=["up.echo"])
    gated = deployed.launch(
        capability_allowlist=["gated.echo"], autonomy_level="supervised", interactive_approvals=True
    )

    async def wait_for_a_person(number):
        async with calling(url, gated) as caller:
            await echo(caller, "gated.echo", f"held {number}")

    idle = await median_ms(url, ordinary)
    held = [asyncio.create_task(wait_for_a_person(number)) for number in range(HELD)]
    while len(pending := deployed.everything("/decisions", status="pending")) < HELD:
        await asyncio.sleep(0.2)
    holding = await median_ms(url, ordinary)
    assert not any(call.done() for call in held)
    deployed.post(f"/runs/{pending[0]['run']}/cancel")
    await asyncio.gather(*held)
    return idle, holding


async def median_ms(url, token):
    async with calling(url, token) as caller:
        times, deadline = [], time.perf_counter() + SECONDS
        while (start := time.perf_counter()) < deadline:
            assert not (await echo(caller, "up.echo", "ordinary"))["isError"]
            times.append(time.perf_counter() - start)
    return median(times) * 1000


async def echo(caller, tool, text):
    return await caller.request("tools/call", {"name": tool, "arguments": {"text": text}})
