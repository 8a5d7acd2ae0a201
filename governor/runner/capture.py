"""Photographing a project's pages before and after the agent, for `visual_verify`."""

import io
from base64 import b64encode
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from agentsettings.characters import storable
from agentsettings.client.api import Refused
from governor.runner.agents.base import Job
from governor.runner.attempts import attempt_until_done
from governor.runner.browser import browser_for, headline
from governor.runner.isolation import Sandbox
from governor.runner.link import Link
from governor.runner.outcomes import LONGEST_SIDE, Line, Outcome
from governor.runner.preview import CannotCapture, previewing
from profiles.visual_checks import View, views_of, visual_entries

if TYPE_CHECKING:
    from playwright.sync_api import Browser

SETTLE_MILLISECONDS = 5_000


def attempt_between_captures(job: Job, link: Link, sandbox: Sandbox | None) -> Outcome:
    """A capture that fails never stops the agent. The server's check is told why it failed."""
    _capture("before", job, link, sandbox)
    outcome = attempt_until_done(job, link, sandbox.wrap if sandbox else None)
    if outcome.status == "succeeded":
        _capture("after", job, link, sandbox)
        if link.stopped.is_set():
            return replace(outcome, status="cancelled", reason="Interrupted.")
    return outcome


def _capture(moment: str, job: Job, link: Link, sandbox: Sandbox | None) -> None:
    for entry in visual_entries(job.plan):
        link.say(Line("notice", f"Taking the “{moment}” screenshots."))
        with ExitStack() as stack:
            try:
                origin = stack.enter_context(previewing(entry["serve_command"], job, link, sandbox))
                browser = stack.enter_context(browser_for(origin, job, sandbox))
            except (CannotCapture, OSError) as error:
                link.say(Line("notice", str(error)))
                for view in views_of(entry):
                    _send(link, moment, view, problem=str(error))
                continue
            failed: set[str] = set()
            for view in views_of(entry):
                if link.stopped.is_set():
                    return
                try:
                    _send(link, moment, view, image=_photograph(browser, origin, view, failed))
                except CannotCapture as error:
                    _send(link, moment, view, problem=str(error))
            if others := sorted(failed - {urlsplit(origin).netloc, ""}):
                notice = "The browser reaches only the served address, so the pictures lack"
                link.say(Line("notice", f"{notice} what comes from {', '.join(others)}."))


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
        raise CannotCapture(headline(error)) from None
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
