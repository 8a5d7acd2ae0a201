"""The Chromium that photographs a preview. An agent wrote the pages, so it reaches nothing else."""

import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from capabilities.placeholders import find_browser
from governor.runner.agents.base import Job
from governor.runner.isolation import Sandbox
from governor.runner.preview import CannotCapture, without_keys

if TYPE_CHECKING:
    from playwright.sync_api import Browser


@contextmanager
def browser_for(origin: str, job: Job, sandbox: Sandbox | None) -> Iterator["Browser"]:
    try:
        from playwright.sync_api import Error, sync_playwright
    except ImportError:
        raise CannotCapture("Screenshots need: pip install playwright") from None
    if not (program := find_browser()):
        raise CannotCapture("Screenshots need chromium on the PATH.")
    with sync_playwright() as playwright, _confined(program, job, sandbox) as program:
        try:
            browser = playwright.chromium.launch(
                executable_path=program, args=_reaching_only(origin), env={**without_keys(job)}
            )
        except Error as error:
            raise CannotCapture(f"Chromium did not start. {headline(error)}") from None
        yield browser


def headline(error: Exception) -> str:
    return str(error).partition("\n")[0]


def _reaching_only(origin: str) -> list[str]:
    """Every connection meets the resolver's rules, even one to a bare address, except WebRTC's."""
    served = urlsplit(origin)
    allowed = [
        f"MAP {host}:{served.port} {served.netloc}" for host in (served.hostname, "localhost")
    ]
    return [
        f"--host-resolver-rules={', '.join(allowed)}, MAP * ~NOTFOUND",
        "--no-proxy-server",
        "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    ]


@contextmanager
def _confined(program: str, job: Job, sandbox: Sandbox | None) -> Iterator[str]:
    """Playwright takes one program, so a script starts the sandbox. /tmp may be noexec."""
    if sandbox is None:
        yield program
        return
    with tempfile.TemporaryDirectory(dir=job.scratch) as folder:
        script = Path(folder, "chromium")
        command = shlex.join(sandbox.wrap_browser(job, program))
        # Playwright puts the profile in TMPDIR, which may be read-only in there.
        script.write_text(f'#!/bin/sh\nexec {command} "$@" --user-data-dir=/tmp/profile\n')
        script.chmod(0o700)
        yield str(script)
