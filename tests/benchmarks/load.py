"""Closed-loop load on an echo tool, and what it costs the process that serves it."""

import asyncio
import itertools
import os
import time
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import uvloop

from tests.benchmarks.caller import calling


@dataclass(frozen=True)
class Target:
    url: str
    tokens: list[str]
    """Callers take them in turn."""
    pid: int


@dataclass(frozen=True)
class Sample:
    calls: int
    calls_per_second: float
    cpu_ms_per_call: float

    @property
    def cores(self):
        return self.calls_per_second * self.cpu_ms_per_call / 1000


def measure(target, callers, seconds):
    return uvloop.run(_measure(target, callers, seconds))


def ratio(numerators, denominators):
    """Paired by round, so that a busy moment on the host counts against both sides."""
    return median(a / b for a, b in zip(numerators, denominators, strict=True))


def memory_mb(pid):
    """Resident in the main process alone: forked children would count shared pages again."""
    return int(_stat(pid)[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def cpu_seconds(pid):
    """Used by a process and its descendants, living or not."""
    own = sum(map(int, _stat(pid)[11:15])) / os.sysconf("SC_CLK_TCK")
    return own + sum(map(cpu_seconds, _children(pid)))


async def _measure(target, callers, seconds):
    async with AsyncExitStack() as stack:
        tokens = itertools.islice(itertools.cycle(target.tokens), callers)
        # All at once, or the server could close the first as idle before the last is open.
        sessions = await asyncio.gather(
            *(stack.enter_async_context(calling(target.url, token)) for token in tokens)
        )
        tools = (await sessions[0].request("tools/list", {}))["tools"]
        [name] = [tool["name"] for tool in tools if tool["name"].endswith("echo")]
        numbers = itertools.count()

        async def echo(session):
            text = f"call {next(numbers)}"
            call = {"name": name, "arguments": {"text": text}}
            result = await session.request("tools/call", call)
            assert result["content"][0]["text"] == text, result

        async def keep_calling(session):
            while time.perf_counter() - start < seconds:
                await echo(session)

        # A session's first call may open a connection to the upstream, so it is not timed.
        await asyncio.gather(*map(echo, sessions))
        cpu, start = cpu_seconds(target.pid), time.perf_counter()
        await asyncio.gather(*map(keep_calling, sessions))
        elapsed, cpu = time.perf_counter() - start, cpu_seconds(target.pid) - cpu
        calls = next(numbers) - callers
        return Sample(calls, calls / elapsed, cpu * 1000 / calls)


def _stat(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def _children(pid):
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if int(_stat(process.name)[1]) == pid:
                yield int(process.name)
        except OSError:  # It ended meanwhile.
            continue
