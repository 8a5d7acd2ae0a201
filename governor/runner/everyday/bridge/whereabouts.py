"""Which session a message belongs to. The resident helper knows, since it hears every hook."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from governor.runner.everyday.bridge.gateway import Refused
from governor.runner.everyday.helper import control
from governor.runner.everyday.home import Connection

NETWORK_VARIABLE = re.compile(r"SSL_CERT_(FILE|DIR)|\w+_PROXY", re.IGNORECASE)
NOT_CONNECTED = "This machine is not connected to Agent Settings. Run `agentsettings connect`."
LEFT_ALONE = "Agent Settings offers nothing here, as this checkout matches no project."
NO_SESSION = (
    "Agent Settings has heard of no session here. Send a prompt first. If this goes on, the "
    "client is not running our hook: `agentsettings doctor` says why."
)


class Whereabouts(NamedTuple):
    url: str = ""
    credential: str = ""
    project: str | None = None
    """None if nothing is to be offered."""
    token: str = ""
    """The run's, once there is a session."""
    directory: str = ""
    refusal: str = ""


class Locator:
    def __init__(self, folder: Path, client: str, directory: Path) -> None:
        self.folder, self.client, self.directory = folder, client, directory

    def now(self, call: control.McpCall | None = None, *, wake: bool = False) -> Whereabouts:
        """The connection is read each time, since a client can outlive it."""
        try:
            if (connection := Connection.load(self.folder)) is None:
                return Whereabouts(refusal=NOT_CONNECTED)
            whose = control.whose(self.folder, self.client, str(self.directory), call, wake=wake)
        except (OSError, ValueError) as error:
            return Whereabouts(refusal=f"Agent Settings is not working on this machine: {error}")
        _use_network_of(connection)
        return Whereabouts(
            connection.url,
            connection.credential,
            whose["project"],
            whose["token"],
            whose["directory"],
            whose["refusal"],
        )

    def session(self, call: control.McpCall | None = None) -> Whereabouts:
        """For what only a run may do."""
        if not (where := self.now(call, wake=True)).token:
            raise Refused(where.refusal or (LEFT_ALONE if where.project is None else NO_SESSION))
        return where


def _use_network_of(connection: Connection) -> None:
    """Some clients start us with no variables, and a checkout can give others its own proxy."""
    for name in filter(NETWORK_VARIABLE.fullmatch, {*os.environ, *connection.environment}):
        if name in connection.environment:
            os.environ[name] = connection.environment[name]
        else:
            os.environ.pop(name, None)
