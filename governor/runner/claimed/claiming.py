"""`agentsettings runner`: claiming queued runs, one after another."""

import shutil
import signal
import socket
import threading
import uuid
from collections.abc import Iterator
from typing import Any

import click

from agentsettings.client.api import Api, Refused, Unreachable
from governor.protocol.outcomes import Line
from governor.runner import terminal
from governor.runner.agents import ADAPTERS
from governor.runner.claimed.execution import Machine, execute
from governor.runner.process import stopping_on

POLL_SECONDS = 2
NO_SANDBOX = "Bubblewrap is missing or cannot work here, so runs are not isolated."
TAKES_ANY = "An agent can reach all that this user can, the runner's token included."
TAKES_NO_SHELL = (
    "Those with a shell or a serve command are left for other runners, as are those that an "
    "admin's rule denies files or hosts. To take them anyway, on a machine that holds nothing "
    "else, start with --unisolated."
)


def serve(machine: Machine, groups: list[str], *, once: bool, unisolated: bool) -> None:
    api, runner = Api(), _this_runner(groups, machine, unisolated)
    click.echo(f"Taking {', '.join(runner['agents'])} runs from {api.url}", err=True)
    if not machine.sandbox:
        _warn(f"{NO_SANDBOX} {TAKES_ANY if unisolated else TAKES_NO_SHELL}")
    stopping = threading.Event()
    with stopping_on(stopping, signal.SIGINT, signal.SIGTERM):
        for launch in claims(api, runner, stopping, once=once):
            terminal.announce(launch, api.url + launch["page"])
            try:
                terminal.conclude(execute(Api(api.url, launch["claim_token"]), launch, machine))
            except (Refused, Unreachable) as error:
                taken_back = isinstance(error, Refused) and error.status == 401
                why = "The server took it back." if taken_back else error.message
                _warn(f"Run {launch['id']} could not be reported. {why}")


def claims(
    api: Api, runner: dict[str, Any], stopping: threading.Event, *, once: bool
) -> Iterator[dict[str, Any]]:
    """Asks for the next run only when the last has been dealt with."""
    was_reachable = True
    while not stopping.is_set():
        try:
            launch, was_reachable = _claim(api, runner), True
        except Unreachable as error:
            if once:
                raise
            if was_reachable:
                _warn(f"{error.message} Still trying.")
            launch, was_reachable = None, False
        if launch:
            yield launch
        if once:
            return
        if not launch:
            stopping.wait(POLL_SECONDS)


def _claim(api: Api, runner: dict[str, Any]) -> Any:
    try:
        return api.post("/claims", json=runner, timeout=30)
    except Refused as refusal:
        if refusal.status != 401:
            raise
        raise click.ClickException(
            "AGENTSETTINGS_TOKEN is not a runner token, or has been revoked. "
            "An admin issues them under Machines → Runners."
        ) from None


def _this_runner(groups: list[str], machine: Machine, unisolated: bool) -> dict[str, Any]:
    agents = [name for name, adapter in ADAPTERS.items() if shutil.which(adapter.program)]
    if not agents:
        programs = sorted({adapter.program for adapter in ADAPTERS.values()})
        raise click.ClickException(f"No agent CLI is on the PATH: {', '.join(programs)}.")
    return {
        "key": str(uuid.uuid4()),
        "name": socket.gethostname()[:100],
        "agents": agents,
        "groups": groups,
        "isolates": machine.sandbox is not None,
        "unisolated": unisolated,
    }


def _warn(text: str) -> None:
    terminal.show(Line("notice", text))
