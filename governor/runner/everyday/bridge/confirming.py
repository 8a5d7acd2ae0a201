"""For `connect` and `doctor`: the bridge has no terminal in which to ask about a command."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click

from governor.protocol.bridge import BESIDE
from governor.runner.everyday.bridge.gateway import Away, Refused, Trip
from governor.runner.everyday.bridge.routing import Router
from governor.runner.everyday.bridge.whereabouts import Locator
from governor.runner.everyday.clients.base import Problem
from governor.runner.relay import consent


def confirm_servers(folder: Path, client: str, directory: Path) -> Iterator[Problem]:
    """Asks about each new server beside the agent there, and yields those left unconfirmed."""
    if (where := Locator(folder, client, directory).now()).project is None:
        return
    request = {"id": 1, "method": BESIDE, "params": {}}
    try:
        outcome = Trip().outcome(Router().route(where, request), request)
    except (Away, Refused):  # The helper's status says so.
        return
    # An agent's shell is no terminal, so it cannot answer for its person.
    has_terminal = sys.stdin.isatty() and sys.stderr.isatty()
    for name, config in outcome.get("result", {}).get("servers", {}).items():
        if config is None or consent.is_confirmed(config, folder.parent):
            continue
        if has_terminal and click.confirm(consent.question_about(name, config), err=True):
            consent.confirm(config, folder.parent)
        else:
            yield Problem(
                f"The server {name} cannot start, as its command is not confirmed: "
                + consent.spelled_out(config),
                "Run `agentsettings doctor` in a terminal, and allow it.",
            )
