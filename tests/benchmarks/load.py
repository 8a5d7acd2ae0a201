"""Load on an echo tool, with every reply checked.

Each caller has its own connection, and its own run if the target gives it a token of its own.
Things that are compared take turns, in shuffled order, for several rounds. A figure is the median
of its rounds. A ratio is the median of each round's ratio, so it can differ from the ratio of two
figures. CPU time covers a process and its descendants.
"""

import asyncio
import itertools
import multiprocessing
import time
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from random import Random
from statistics import median

import uvloop

from tests.benchmarks.caller import calling
from tests.benchmarks.echo import padding
from tests.benchmarks.processes import cpu_seconds

FORK = multiprocessing.get_context("fork")
CALLERS = 16


class Tally:
    """A count that forked processes add to as well."""

    def __init__(self):
        self._shared = FORK.Value("q")

    @property
    def total(self):
        return self._shared.value

    def add(self):
        with self._shared.get_lock():
            self._shared.value += 1
            return self._shared.value


@dataclass(frozen=True)
class Target:
    url: str
    tokens: list[str]
    """Callers take them in turn."""
    pid: int
    tool: str | None = None
    """By default, the one listed tool whose name ends in "echo"."""
    padding: int = 0
    """Bytes that the server adds to each result."""
    arguments: dict = field(default_factory=dict)
    """More to send with each call, which the server ignores."""
    calls: Tally = field(default_factory=Tally)
    """All that were made, timed or not."""


@dataclass(frozen=True)
class Sample:
    times_ms: list[float]
    seconds: float
    cpu_seconds: float

    @property
    def calls_per_second(self):
        return len(self.times_ms) / self.seconds

    @property
    def cpu_ms_per_call(self):
        return self.cpu_seconds * 1000 / len(self.times_ms)

    @property
    def cores(self):
        return self.cpu_seconds / self.seconds

    @property
    def median_ms(self):
        return median(self.times_ms)


def measure(target, callers, seconds):
    return measure_until(target, callers, lambda elapsed: elapsed >= seconds)


def measure_until(target, callers, is_over):
    """Each caller makes its next call as soon as it has a reply."""

    async def keep_calling(call, start):
        times = []
        while not is_over((sent := time.perf_counter()) - start):
            await call()
            times.append(1000 * (time.perf_counter() - sent))
        return times

    async def load(calls):
        start = time.perf_counter()
        times = await asyncio.gather(*(keep_calling(call, start) for call in calls))
        return list(itertools.chain(*times))

    return uvloop.run(_sample(target, callers, load))


def measure_steady(target, per_second, seconds):
    """Calls start on time whether or not earlier ones have ended.

    So a stall counts against every call that it would delay. A caller who waited for each reply
    would record it once, and its median would not move.
    """

    async def load(calls):
        times, free = [], asyncio.Queue()
        for call in calls:
            free.put_nowait(call)

        async def timed(_):
            due = time.perf_counter()
            await (call := await free.get())()
            times.append(1000 * (time.perf_counter() - due))
            free.put_nowait(call)

        await _steadily(timed, per_second, lambda number: number >= per_second * seconds)
        return times

    return uvloop.run(_sample(target, CALLERS, load))


@contextmanager
def meanwhile(action, per_second):
    """Starts `action(number)` that often, in another process, where it cannot delay our clock."""
    stop = FORK.Event()
    repeating = FORK.Process(
        target=lambda: uvloop.run(_steadily(action, per_second, lambda _: stop.is_set()))
    )
    repeating.start()
    try:
        yield
    finally:
        stop.set()
        repeating.join()
    assert repeating.exitcode == 0, "The background load failed: see stderr."


def in_turns(rounds, trials):
    """Each trial's result in each round, by name. The order favours none of them."""
    results = {name: [] for name in trials}
    for number in range(rounds):
        for name in Random(number).sample(list(trials), len(trials)):
            results[name].append(trials[name]())
    return results


def ratio(numerators, denominators):
    """Paired by round, so that a busy moment on the host counts against both sides."""
    return median(a / b for a, b in zip(numerators, denominators, strict=True))


async def echo(session, tool, calls, size=0, **more):
    """No two calls send the same text, so a cached or misdirected reply fails."""
    text = f"call {calls.add()}"
    arguments = more | ({"text": text, "padding": size} if size else {"text": text})
    result = await session.request("tools/call", {"name": tool, "arguments": arguments})
    assert not result.get("isError"), result
    assert [part["text"] for part in result["content"]] == [text + padding(size)], str(result)[:500]


async def _sample(target, callers, load):
    async with _sessions(target, callers) as sessions:
        tool = target.tool or await _echo_tool(sessions[0])
        calls = [
            partial(echo, each, tool, target.calls, target.padding, **target.arguments)
            for each in sessions
        ]
        # A session's first call may open a connection to the upstream, so it is not timed.
        await asyncio.gather(*(call() for call in calls))
        cpu, start = cpu_seconds(target.pid), time.perf_counter()
        times = await load(calls)
        return Sample(times, time.perf_counter() - start, cpu_seconds(target.pid) - cpu)


@asynccontextmanager
async def _sessions(target, count):
    tokens = itertools.islice(itertools.cycle(target.tokens), count)
    async with AsyncExitStack() as stack:
        yield await asyncio.gather(
            *(stack.enter_async_context(calling(target.url, token)) for token in tokens)
        )


async def _echo_tool(session):
    [name] = [tool["name"] for tool in await session.tools() if tool["name"].endswith("echo")]
    return name


async def _steadily(action, per_second, is_over):
    """Once in each interval, at a random moment, so that two loads do not fall into step."""
    start, random = time.perf_counter(), Random()
    async with asyncio.TaskGroup() as actions:
        for number in itertools.count():
            due = start + (number + random.random()) / per_second
            await asyncio.sleep(due - time.perf_counter())
            if is_over(number):
                return
            actions.create_task(action(number))
