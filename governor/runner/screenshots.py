"""Photographing a project's pages before and after the agent, for `visual_verify`."""

import io
import os
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from agentsettings.client.api import Refused
from agentsettings.common.characters import storable
from agentsettings.common.processes import tethered
from capabilities.mcps.placeholders import find_browser
from governor.protocol.outcomes import LONGEST_SIDE, Line
from governor.runner.agents.base import Job
from governor.runner.isolation import Sandbox
from governor.runner.link import Link
from governor.runner.process import tail_of
from governor.runner.relay.consent import confirmed
from profiles.visual_checks import View, views_of, visual_checks_in

if TYPE_CHECKING:
    from playwright.sync_api import Browser

HOST = "127.0.0.1"
START_SECONDS = 120
LOG_TAIL_BYTES = 300
PASSED_ON = ("PATH", "HOME", "LANG", "LC_ALL", "TMPDIR")
SETTLE_MILLISECONDS = 5_000


class CannotCapture(Exception):
    pass


def take_screenshots(moment: str, job: Job, link: Link, sandbox: Sandbox | None) -> None:
    """A picture that fails never stops the agent. The server's check is told why it failed."""
    for check in visual_checks_in(job.plan["post_flight_checks"]):
        link.say(Line("notice", f"Taking the “{moment}” screenshots."))
        with ExitStack() as stack:
            try:
                origin = stack.enter_context(_serving(check["serve_command"], job, link, sandbox))
                browser = stack.enter_context(browser_for(origin, job, sandbox))
            except (CannotCapture, OSError) as error:
                link.say(Line("notice", str(error)))
                for view in views_of(check):
                    _send(link, moment, view, problem=str(error))
                continue
            failed: set[str] = set()
            for view in views_of(check):
                if link.stopped.is_set():
                    return
                try:
                    _send(link, moment, view, image=_photograph(browser, origin, view, failed))
                except CannotCapture as error:
                    _send(link, moment, view, problem=str(error))
            if others := sorted(failed - {urlsplit(origin).netloc, ""}):
                notice = "The browser reaches only the served address, so the pictures lack"
                link.say(Line("notice", f"{notice} what comes from {', '.join(others)}."))


@contextmanager
def browser_for(origin: str, job: Job, sandbox: Sandbox | None) -> Iterator["Browser"]:
    """An agent wrote the pages, so this Chromium can reach nothing but their origin."""
    try:
        from playwright.sync_api import Error, sync_playwright
    except ImportError:
        raise CannotCapture("Screenshots need: pip install playwright") from None
    if not (program := find_browser()):
        raise CannotCapture("Screenshots need chromium on the PATH.")
    with sync_playwright() as playwright, _confined(program, job, sandbox) as program:
        try:
            browser = playwright.chromium.launch(
                executable_path=program, args=_reaching_only(origin), env={**_without_keys(job)}
            )
        except Error as error:
            raise CannotCapture(f"Chromium did not start. {_headline(error)}") from None
        yield browser


def _reaching_only(origin: str) -> list[str]:
    """The resolver's rules cover even connections to a bare address. WebRTC needs its own flag."""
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
    """Playwright takes one program, so a script starts the sandbox. It avoids a noexec /tmp."""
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


@contextmanager
def _serving(serve_command: str, job: Job, link: Link, sandbox: Sandbox | None) -> Iterator[str]:
    """Serves the job's directory on loopback, and yields its origin.

    Even plain files are served from inside the sandbox, since one may be a link to a secret.
    """
    port = _free_port()
    command = _serve_command(serve_command, port, link)
    with tempfile.TemporaryFile() as log, ExitStack() as stack:
        if sandbox:
            sandbox = stack.enter_context(sandbox.reaching(job, link.say, served=port))
            command = sandbox.wrap_server(job, command, job.directory)
        process = subprocess.Popen(
            tethered(command),
            cwd=job.directory,
            env=_without_keys(job) | {"HOST": HOST, "PORT": str(port)},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            if not _comes_up(process, port, link):
                said = tail_of(log, LOG_TAIL_BYTES)
                raise CannotCapture(f"The serve command did not listen on $PORT. {said}".strip())
            yield f"http://{HOST}:{port}"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _serve_command(serve_command: str, port: int, link: Link) -> list[str]:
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


def _photograph(browser: "Browser", origin: str, view: View, failed: set[str]) -> str:
    """A JPEG, in Base64. The hosts of requests that fail are added to `failed`."""
    from PIL import Image
    from playwright.sync_api import Error, TimeoutError

    route, viewport = view
    width, height = map(int, viewport.split("x"))
    try:
        with browser.new_context(viewport={"width": width, "height": height}) as context:
            context.on("requestfailed", lambda request: failed.add(urlsplit(request.url).netloc))
            page = context.new_page()
            page.goto(origin + route)
            with suppress(TimeoutError):  # A page that polls is never idle.
                page.wait_for_load_state("networkidle", timeout=SETTLE_MILLISECONDS)
            png = page.screenshot(animations="disabled", scale="css")
    except Error as error:
        raise CannotCapture(_headline(error)) from None
    picture, jpeg = Image.open(io.BytesIO(png)).convert("RGB"), io.BytesIO()
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    picture.save(jpeg, "JPEG", quality=85)
    return b64encode(jpeg.getvalue()).decode()


def _send(link: Link, moment: str, view: View, image: str | None = None, problem: str = "") -> None:
    body = {"moment": moment, "route": view[0], "viewport": view[1], "image": image}
    try:
        link.post("screenshots", body | {"problem": storable(problem)[:500]})
    except Refused as refusal:
        link.say(Line("notice", f"A screenshot was refused: {refusal.message}"))


def _without_keys(job: Job) -> dict[str, str]:
    """An environment with no credentials, for running code that the agent wrote."""
    return {name: job.environment[name] for name in PASSED_ON if name in job.environment}


def _headline(error: Exception) -> str:
    return str(error).partition("\n")[0]
