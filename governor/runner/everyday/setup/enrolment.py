"""Getting this machine's credential from the server, and giving it back."""

import hashlib
import json
import os
import secrets
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Self

import click

from agentsettings.client.api import Api, Refused, Unreachable, credentials
from agentsettings.common.characters import printable
from agentsettings.common.home import replace_key
from governor.runner.everyday import home
from governor.runner.everyday.facts import facts
from governor.runner.everyday.helper import control
from governor.runner.everyday.home import Connection
from governor.runner.hooks.program import CONNECTION, NotConnected

FILE = "enrolment.json"
OURSELVES = "/machines/current"
PATIENCE_SECONDS = 15


@dataclass(frozen=True)
class Enrolment:
    key: str = field(default_factory=secrets.token_hex)
    """By which the server knows the machine again."""
    login: str = ""
    """A digest of the login that the credential was traded for."""
    user: str = ""
    workspace: str = ""
    folders: list[str] = field(default_factory=list)
    """Those that were made to hold ours."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            return cls(**json.loads((folder / FILE).read_bytes()))
        except (OSError, ValueError, TypeError):
            return cls(folders=[str(each) for each in folder.parents if not each.exists()])


def saved_connection(folder: Path) -> Connection | None:
    """A damaged one counts as none, so that connecting again mends it."""
    with suppress(ValueError):
        return Connection.load(folder)
    return None


def enrol(folder: Path, clients: list[str], only_projects: bool | None) -> Connection:
    """Keeps the credential that it has, unless that is revoked or the login has changed."""
    old, known = saved_connection(folder), Enrolment.load(folder)
    if only_projects is None:
        only_projects = bool(old and old.only_projects)
    try:
        url, token = credentials()
    except click.ClickException:
        if not old or _is_revoked(old):
            raise
        url, credential = old.url, old.credential
    else:
        url = url.rstrip("/")
        login = hashlib.sha256(f"{url} {token}".encode(errors="replace")).hexdigest()
        if old and login == known.login and not _is_revoked(old):
            credential = old.credential
        else:
            credential = _trade(folder, Api(url, token), clients, replace(known, login=login))

    connection = Connection(url, credential, clients, only_projects)
    if connection == old:
        home.copy_hook(folder)
    else:
        connection.save(folder)
    return connection


def leave(folder: Path, *, discard_events: bool) -> None:
    """Delivers what is waiting, and ends the credential. Refuses if events would be lost."""
    if connection := saved_connection(folder):
        waiting = _deliver(folder)
        if waiting and not discard_events:
            replace(connection, clients=[]).save(folder)
            control.stop(folder)
            raise click.ClickException(
                f"{waiting} could not be delivered to {connection.url}, so the credential is kept. "
                "Run `agentsettings disconnect` again later, or add --discard-events."
            )
        if waiting:
            click.echo(f"Discarded {waiting}.")
        _end(connection)
    elif (folder / CONNECTION).exists() and not discard_events:
        raise click.ClickException(
            "The saved connection is damaged, so waiting audit events cannot be delivered. "
            "Connect again, or add --discard-events."
        )
    _forget(folder)
    made = Enrolment.load(folder).folders if (folder / FILE).exists() else []
    (folder / FILE).unlink(missing_ok=True)
    with suppress(OSError):  # Something else is in it.
        for each in [str(folder), *made]:
            Path(each).rmdir()


def _trade(folder: Path, api: Api, clients: list[str], known: Enrolment) -> str:
    old = saved_connection(folder)
    waiting = _deliver(folder) if old else ""
    issued = api.post("/machines", json={**facts(clients, os.environ), "key": known.key})
    now = replace(known, user=issued["user"], workspace=issued["workspace"])
    if old and (old.url, known) != (api.url, now):
        # One person's events must not be delivered in another's name, or to another server.
        if waiting:
            _end(Connection(api.url, issued["credential"], clients))
            raise click.ClickException(
                f"{waiting} of {known.user} could not be delivered to {old.url}. Try again later, "
                "or first run `agentsettings disconnect --discard-events`."
            )
        _end(old)
        _forget(folder)
        click.echo(f"Disconnected from {old.url}.")
    elif known.user and known != now:
        _forget(folder)
        click.echo(printable(f"The connection of {known.user} was damaged. Its events are lost."))
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    replace_key(folder / FILE, json.dumps(asdict(now)))
    return str(issued["credential"])


def _is_revoked(connection: Connection) -> bool:
    try:
        Api(connection.url, connection.credential).get(OURSELVES, timeout=PATIENCE_SECONDS)
    except (Refused, Unreachable) as error:
        return isinstance(error, Refused)
    return False


def _deliver(folder: Path) -> str:
    """What is left waiting, in words."""
    try:
        count = control.status(folder, folder)["waiting_events"]
    except (OSError, NotConnected) as error:
        click.echo(f"The helper did not answer: {error}", err=True)
        return "Any waiting audit events"
    return f"{count:,} audit event{'s' * (count != 1)}" if count else ""


def _end(connection: Connection) -> None:
    try:
        with suppress(Refused):  # It has ended already.
            api = Api(connection.url, connection.credential)
            api.request("DELETE", OURSELVES, timeout=PATIENCE_SECONDS)
    except Unreachable:
        click.echo(f"Cannot reach {connection.url}. Revoke this machine on its Machines page.")


def _forget(folder: Path) -> None:
    # First, so that a client which is still running cannot start another helper.
    (folder / CONNECTION).unlink(missing_ok=True)
    control.stop(folder)
    home.forget(folder)
