"""Photographing a project's pages before and after the agent, for `visual_verify`."""

import io
import shutil
from base64 import b64encode
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from agentsettings.characters import storable
from agentsettings.client.api import Refused
from governor.runner.agents.base import Job
from governor.runner.attempts import Wrap, attempt_until_done
from governor.runner.link import Link
from governor.runner.outcomes import LONGEST_SIDE, Line, Outcome
from governor.runner.preview import CannotCapture, previewing
from profiles.visual_checks import View, views_of, visual_entries

if TYPE_CHECKING:
    from playwright.sync_api import Browser

PROGRAMS = ["chromium", "chromium-browser", "google-chrome"]
SETTLE_MILLISECONDS = 5_000


def attempt_between_captures(job: Job, link: Link, wrap: Wrap | None = None) -> Outcome:
    """A capture that fails never stops the agent. The server's check is told why it failed."""
    _capture("before", job, link, wrap)
    outcome = attempt_until_done(job, link, wrap)
    if outcome.status == "succeeded":
        _capture("after", job, link, wrap)
        if link.stopped.is_set():
            return replace(outcome, status="cancelled", reason="Interrupted.")
    return outcome


def _capture(moment: str, job: Job, link: Link, wrap: Wrap | None) -> None:
    for entry in visual_entries(job.plan):
        link.say(Line("notice", f"Taking the “{moment}” screenshots."))
        with ExitStack() as stack:
            try:
                browser = stack.enter_context(_chromium())
                origin = stack.enter_context(previewing(entry["serve_command"], job, link, wrap))
            except (CannotCapture, OSError) as error:
                link.say(Line("notice", str(error)))
                for view in views_of(entry):
                    _send(link, moment, view, problem=str(error))
                continue
            for view in views_of(entry):
                if link.stopped.is_set():
                    return
                try:
                    _send(link, moment, view, image=_photograph(browser, origin, view))
                except CannotCapture as error:
                    _send(link, moment, view, problem=str(error))


@contextmanager
def _chromium() -> Iterator["Browser"]:
    try:
        from playwright.sync_api import Error, sync_playwright
    except ImportError:
        raise CannotCapture("Screenshots need: pip install playwright") from None
    if not (path := next(filter(None, map(shutil.which, PROGRAMS)), None)):
        raise CannotCapture("Screenshots need chromium on the PATH.")
    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=path)
        except Error as error:
            raise CannotCapture(f"Chromium did not start. {_headline(error)}") from None
        yield browser


def _photograph(browser: "Browser", origin: str, view: View) -> str:
    """A JPEG, in Base64."""
    from PIL import Image
    from playwright.sync_api import Error, TimeoutError

    route, viewport = view
    width, height = map(int, viewport.split("x"))
    try:
        with browser.new_context(viewport={"width": width, "height": height}) as context:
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


def _headline(error: Exception) -> str:
    return str(error).partition("\n")[0]
