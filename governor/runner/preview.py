"""Serving a job's directory on loopback, for as long as its pages are being photographed."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from agentsettings.processes import tethered
from governor.runner.agents.base import Job
from governor.runner.isolation import Sandbox
from governor.runner.link import Link
from governor.runner.relay.consent import confirmed

HOST = "127.0.0.1"
START_SECONDS = 120
LOG_TAIL_BYTES = 300
PASSED_ON = ("PATH", "HOME", "LANG", "LC_ALL", "TMPDIR")


class CannotCapture(Exception):
    pass


def without_keys(job: Job) -> dict[str, str]:
    """The environment for what runs code that the agent wrote."""
    return {name: job.environment[name] for name in PASSED_ON if name in job.environment}


@contextmanager
def previewing(serve_command: str, job: Job, link: Link, sandbox: Sandbox | None) -> Iterator[str]:
    """Yields the origin. Plain files are served from the sandbox too, as one may be a link."""
    port = _free_port()
    command = _command(serve_command, port, link)
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            tethered(sandbox.wrap_server(job, command, job.directory) if sandbox else command),
            cwd=job.directory,
            env=without_keys(job) | {"HOST": HOST, "PORT": str(port)},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            if not _comes_up(process, port, link):
                log.seek(max(0, log.seek(0, os.SEEK_END) - LOG_TAIL_BYTES))
                said = log.read().decode(errors="replace").strip()
                raise CannotCapture(f"The serve command did not listen on $PORT. {said}".strip())
            yield f"http://{HOST}:{port}"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _command(serve_command: str, port: int, link: Link) -> list[str]:
    if not serve_command:
        python = os.path.realpath(sys.executable)  # The sandbox may hide our virtual environment.
        return [python, "-I", "-m", "http.server", "--bind", HOST, str(port)]
    config = {"command": "/bin/sh", "args": ["-c", serve_command]}
    if not confirmed({"for screenshots": config}, link):
        raise CannotCapture("The serve command is not confirmed on this machine.")
    return ["/bin/sh", "-c", serve_command]


def _free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def _comes_up(process: subprocess.Popen[bytes], port: int, link: Link) -> bool:
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline and not link.stopped.wait(0.1):
        with suppress(OSError), socket.create_connection((HOST, port), timeout=1):
            return True
    return False
