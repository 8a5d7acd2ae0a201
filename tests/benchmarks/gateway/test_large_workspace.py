"""A workspace of 5,000 tools in which runs come and go, beside one of 50 tools.

The large one has 50 servers of 100 tools, no two alike, and one profile that is granted them all.

Memory: before each reading, a run lists its tools, 16 callers call for a second, and an owner edits
a profile with both previews. The worker then rests for 16 s. The reading is the resident memory of
the worker and its children. The peak leaves children out. Each of the 1,000 runs is launched, calls
one server, and finishes with tokens to price. Every twentieth also lists all the tools.

Time: 16 runs make a steady 100 calls a second, for 5 rounds of 3 s. In the large workspace, another
run starts each second, reads every definition, makes a call and finishes. The p99 grows more than
the median, because a call that meets a launch shares the interpreter and SQLite's write lock with
it.
"""

import asyncio
import json
import time
from functools import partial

import pytest
import uvloop

from tests.benchmarks.gateway.figures import slowdown, steady, steady_cells
from tests.benchmarks.gateway.governed import governed
from tests.benchmarks.gateway.people import edit_a_profile
from tests.benchmarks.load import CALLERS, in_turns, meanwhile, measure
from tests.benchmarks.processes import family_mb, peak_mb

pytestmark = pytest.mark.benchmark

SERVERS, TOOLS_EACH, FEW_TOOLS = 50, 100, 50
RUNS, RUNS_AT_ONCE, LISTING_EVERY = 1000, 2, 20
# Long enough for a sweep, at which a worker hands freed memory back to the system.
IDLE_SECONDS = 16
MOST_IDLE_MB, MOST_GROWTH = 130, 1.3
# As if each of 200 developers launched a run every 200 seconds.
LAUNCHES_PER_SECOND = 1
ROUNDS, SECONDS, MOST_SLOWDOWN = 5, 3, 1.2


class Workspace:
    """Has one profile, which is granted every tool."""

    def __init__(self, gateway, upstream, servers, tools_each):
        self.gateway, self.tools = gateway, servers * tools_each
        self.servers = [f"server{number}" for number in range(servers)]
        for name in self.servers:
            gateway.add_server(name, url=f"{upstream.url}/{name}/{tools_each}")
        self.profile = gateway.add_profile(*self.servers)
        self.target = gateway.target(self.servers[0], [self.profile] * CALLERS)

    async def run(self, number, *, lists_tools=True):
        server = self.servers[number % len(self.servers)]
        tools = await self.gateway.run(self.profile, server, lists_tools=lists_tools)
        if lists_tools:
            assert sum(tool["name"].startswith("server") for tool in tools) == self.tools
        return tools

    def idle_mb(self):
        """After a run that lists its tools, many calls, and use of the profile editor."""
        uvloop.run(self.run(0))
        measure(self.target, CALLERS, 1)
        edit_a_profile(self.gateway.deployed, self.profile)
        time.sleep(IDLE_SECONDS)
        return family_mb(self.target.pid)


@pytest.fixture(scope="module")
def small(tmp_path_factory, upstream):
    with governed(tmp_path_factory.mktemp("small")) as gateway:
        yield Workspace(gateway, upstream, 1, FEW_TOOLS)


@pytest.fixture(scope="module")
def large(tmp_path_factory, upstream):
    with governed(tmp_path_factory.mktemp("large")) as gateway:
        yield Workspace(gateway, upstream, SERVERS, TOOLS_EACH)


@pytest.fixture(scope="module")
def usual_mb(small):
    return small.idle_mb()


@pytest.fixture(scope="module")
def note_memory(report, usual_mb):
    rows = []

    def note(label, workspace, megabytes):
        rows.append(
            {
                "Workspace": f"{workspace.tools:,} tools{label}",
                "Idle MB": f"{megabytes:.0f}",
                "Ratio": f"{megabytes / usual_mb:.2f}×",
                "The worker's peak MB": f"{peak_mb(workspace.target.pid):.0f}",
            }
        )

    yield note
    if rows:
        report("Memory", rows)


def test_an_idle_workers_memory(small, usual_mb, note_memory):
    note_memory("", small, usual_mb)
    assert small.gateway.audited() == small.gateway.calls.total
    assert usual_mb <= MOST_IDLE_MB


def test_memory_after_many_runs(large, usual_mb, note_memory):
    async def one_after_another(numbers):
        for number in numbers:
            await large.run(number, lists_tools=number % LISTING_EVERY == 0)

    async def every_run():
        numbers = iter(range(RUNS))
        await asyncio.gather(*(one_after_another(numbers) for _ in range(RUNS_AT_ONCE)))

    note_memory("", large, large.idle_mb())
    uvloop.run(every_run())
    note_memory(f", after {RUNS:,} runs", large, megabytes := large.idle_mb())
    assert large.gateway.audited() == large.gateway.calls.total
    assert megabytes / usual_mb <= MOST_GROWTH


def test_a_calls_time_among_many_tools_and_launches(small, large, report):
    def with_launches():
        with meanwhile(large.run, LAUNCHES_PER_SECOND):
            return steady(large.target, SECONDS)

    listed_mb = len(json.dumps(uvloop.run(large.run(0)), separators=(",", ":"))) / 1e6
    for workspace in (small, large):
        measure(workspace.target, CALLERS, 0.5)  # Warms it up.
    few = f"{small.tools} tools, no launches"
    many = f"{large.tools:,} tools ({listed_mb:.1f} MB), {LAUNCHES_PER_SECOND} launch a second"
    rounds = in_turns(ROUNDS, {few: partial(steady, small.target, SECONDS), many: with_launches})

    rows = [{"Workspace": name, **steady_cells(rounds[name], rounds[few])} for name in rounds]
    report("Many tools and launches", rows)
    for workspace in (small, large):
        assert workspace.gateway.audited() == workspace.gateway.calls.total
    assert slowdown(rounds[many], rounds[few]) <= MOST_SLOWDOWN
