"""Running an agent's CLI until it exits, and stopping it when the run must end."""

import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import IO, Any

from agentsettings.common.processes import tethered
from governor.runner.agents.base import Invocation, Job, events_in

GRACE_SECONDS = 5
STDERR_TAIL_BYTES = 4_000

ShouldStop = Callable[[], bool]


def run_headless(
    command: list[str],
    invocation: Invocation,
    job: Job,
    on_event: Callable[[dict[str, Any]], None],
    should_stop: ShouldStop,
) -> tuple[int, str]:
    """Returns the exit code and the end of standard error."""
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stderr:
        stdin.write(invocation.stdin.encode())
        stdin.seek(0)
        process = subprocess.Popen(
            tethered([*command, *invocation.arguments, *job.arguments]),
            cwd=job.directory,
            env={**job.environment, **invocation.environment},
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=stderr,
            start_new_session=True,
        )
        with process, _watched(process, should_stop, os.killpg):
            for event in events_in(process.stdout):
                on_event(event)
        return process.returncode, tail_of(stderr, STDERR_TAIL_BYTES)


def run_interactive(
    command: list[str], invocation: Invocation, job: Job, should_stop: ShouldStop
) -> int:
    """The CLI has the terminal, and decides for itself what Ctrl-C means."""
    with on_signals(lambda: None, signal.SIGINT):
        environment = {**job.environment, **invocation.environment}
        process = subprocess.Popen(
            [*command, *invocation.arguments, *job.arguments], cwd=job.directory, env=environment
        )
        with _watched(process, should_stop, os.kill):
            return process.wait()


def without_our_settings() -> dict[str, str]:
    return {k: v for k, v in os.environ.items() if not k.startswith("AGENTSETTINGS_")}


def tail_of(log: IO[bytes], size: int) -> str:
    log.seek(max(0, log.seek(0, os.SEEK_END) - size))
    return log.read().decode(errors="replace").strip()


def stopping_on(stop: threading.Event, *numbers: signal.Signals) -> AbstractContextManager[None]:
    """The first of these signals sets `stop`. A second one interrupts at once."""

    def handle() -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    return on_signals(handle, *numbers)


@contextmanager
def on_signals(handle: Callable[[], None], *numbers: signal.Signals) -> Iterator[None]:
    previous = {number: signal.signal(number, lambda *_: handle()) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def _watched(
    process: subprocess.Popen[bytes], should_stop: ShouldStop, kill: Callable[[int, int], None]
) -> Iterator[None]:
    """Sends ever harder signals once the process should stop, or once the block raises."""
    abandoned = threading.Event()

    def has_ended(seconds: float) -> bool:
        with suppress(subprocess.TimeoutExpired):
            process.wait(seconds)
        return process.returncode is not None

    def watch() -> None:
        while not has_ended(0.1):
            if should_stop() or abandoned.is_set():
                for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
                    with suppress(ProcessLookupError):
                        kill(process.pid, number)
                    if has_ended(GRACE_SECONDS):
                        break

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    except BaseException:
        abandoned.set()
        raise
    finally:
        watcher.join()
