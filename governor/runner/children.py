"""Running a run's delegated tasks beside it, so that it never waits for a free runner."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from agentsettings.client.api import Api, Refused, Unreachable
from governor.protocol.outcomes import Failure, Line, Outcome
from governor.runner.link import Link

POLL_SECONDS = 0.7

Work = Callable[[dict[str, Any], Link], Outcome]


@contextmanager
def hosting_children(launch: dict[str, Any], link: Link, work: Work) -> Iterator[None]:
    """Each child gets a thread in which `work` executes it. Leaving stops those still going."""
    if not launch["plan"].get("subagents"):
        yield
        return
    leaving = threading.Event()
    children: dict[threading.Thread, Link] = {}

    def claim_until_leaving() -> None:
        while not leaving.is_set():
            if (child := _claim(link)) is None:
                leaving.wait(POLL_SECONDS)
                continue
            api = Api(link.api.url, child["claim_token"]) if child["claim_token"] else link.api
            child_link = Link(api, child, lambda line: None)
            thread = threading.Thread(target=_execute, args=[child, child_link, link, work])
            children[thread] = child_link
            thread.start()

    claimer = threading.Thread(target=claim_until_leaving)
    claimer.start()
    try:
        yield
    finally:
        leaving.set()
        claimer.join()
        for child_link in children.values():
            child_link.stopped.set()
        for thread in children:
            thread.join()


def _claim(link: Link) -> dict[str, Any] | None:
    try:
        claimed: dict[str, Any] | None = link.api.post(
            f"/runs/{link.run_id}/children/claim", timeout=15
        )
    except (Refused, Unreachable):  # The parent's own heartbeat reports either.
        return None
    return claimed


def _execute(launch: dict[str, Any], link: Link, parent: Link, work: Work) -> None:
    def tell_parent(news: str) -> None:
        line = Line("notice", f"Run {launch['id']} ({launch['plan']['profile']}) {news}")
        # An interactive agent has the terminal to itself.
        parent.say(line, quietly=parent.is_interactive)

    tell_parent("started.")
    with link:
        try:
            outcome = work(launch, link)
        except (OSError, click.ClickException) as error:
            outcome = Outcome("failed", Failure.LAUNCH, str(error))
        try:
            tell_parent(f"ended: {link.finish(outcome)['status']}.")
        except (Refused, Unreachable) as error:
            tell_parent(f"could not be reported: {error.message}")
