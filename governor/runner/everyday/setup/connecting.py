"""`agentsettings connect` and `disconnect`."""

import json
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click

from agentsettings.common.characters import printable
from governor.runner.everyday import home
from governor.runner.everyday.bridge.confirming import confirm_servers
from governor.runner.everyday.clients import NAMES, client_named
from governor.runner.everyday.clients.base import Entry
from governor.runner.everyday.helper import control
from governor.runner.everyday.setup import enrolment
from governor.runner.everyday.setup.entries import Ours, dotted
from governor.runner.everyday.setup.files import Change, Ledger, naming, one_at_a_time

LEDGER = "edits.json"


@one_at_a_time()
def connect(names: set[str], *, dry_run: bool, only_projects: bool | None) -> None:
    folder = home.machine_folder()
    ledger = Ledger(folder / LEDGER)
    names = names or installed() | ledger.clients
    if not names:
        raise click.ClickException(f"No client was found. Name one of: {', '.join(NAMES)}.")
    changes = ledger.plan(entries_for(names, folder), names)
    if dry_run:
        for line in [*_difference(changes), "This was a dry run, so nothing was changed."]:
            click.echo(printable(line))
        return

    with naming(folder):
        connection = enrolment.enrol(folder, _in_order(names | ledger.clients), only_projects)
        ledger.apply(changes)
        # Codex trusts a hook by its place in a list, which may just have changed.
        ledger.apply(ledger.plan(entries_for(names, folder), names))
    _report(changes)
    user = enrolment.Enrolment.load(folder).user
    click.echo(printable(f"Connected {_labels(names)} to {connection.url} as {user}."))
    if connection.only_projects:
        click.echo("Checkouts that match no project are left alone.")
    try:
        status = control.status(folder, Path.cwd())  # It fetches the first policy.
    except OSError as error:
        raise click.ClickException(f"Calls will be refused, because {error}") from None
    if status["trouble"]:
        click.echo(printable(f"The server did not answer: {status['trouble']}"), err=True)
    if status["project"]:
        click.echo(printable(binding(status)))
    for problem in confirm_servers(folder, connection.clients[0], Path.cwd()):
        click.echo(printable(f"{problem.what}\n{problem.remedy}"), err=True)
    click.echo("Restart any client that is open. `agentsettings doctor` says what is enforced.")


@one_at_a_time()
def disconnect(names: set[str], *, discard_events: bool) -> None:
    folder = home.machine_folder()
    ledger, connection = Ledger(folder / LEDGER), enrolment.saved_connection(folder)
    ledger.adopt(entries_for((names or set(NAMES)) - ledger.clients, folder))
    connected = ledger.clients | set(connection.clients if connection else [])
    if names and not names & connected:
        click.echo(f"Not connected: {_labels(names)}.")
        return
    if not connected and not folder.exists():
        click.echo("This machine is not connected.")
        return

    names = names & connected or connected
    changes = ledger.plan([], names)
    with naming(folder):
        ledger.apply(changes)
        _report(changes)
        if names:
            click.echo(f"Disconnected {_labels(names)}. Restart any client that is open.")
        if not (staying := connected - names):
            enrolment.leave(folder, discard_events=discard_events)
            click.echo("This machine is no longer connected.")
        elif connection:
            replace(connection, clients=_in_order(staying)).save(folder)


def binding(status: control.Status) -> str:
    start = f"A session in this directory gets the project {status['project']}"
    if status["profile"]:
        return f"{start} and the profile {status['profile']}."
    return f"{start} and no profile, so it can only read. An admin can make a profile the default."


def installed() -> set[str]:
    return {name for name in NAMES if client_named(name).is_installed(os.environ)}


def entries_for(names: set[str], folder: Path) -> list[Ours]:
    return [
        as_stored(name, entry)
        for name in _in_order(names)
        for entry in client_named(name).entries(os.environ, home.commands_for(name, folder))
    ]


def as_stored(client: str, entry: Entry) -> Ours:
    return Ours(
        client=client,
        file=str(entry.file),
        keys=list(entry.keys),
        value=entry.value,
        joins_list=entry.joins_list,
    )


def _difference(changes: list[Change]) -> Iterator[str]:
    """Only our own values are shown, since the person's may be secret."""
    for change in changes:
        if change.after == change.before:
            yield f"{change.path} is up to date."
            continue
        yield f"Would {'create' if change.before is None else 'change'} {change.path}"
        old, new = (record["entries"] if record else [] for record in (change.old, change.new))
        theirs = change.new["replaced"] if change.new else []
        for entry in [entry for entry in old if entry not in new]:
            yield f"  - {dotted(entry['keys'])} (our earlier entry)"
        for entry in [entry for entry in new if (entry["keys"], entry["value"]) not in theirs]:
            if not entry["joins_list"] and any(keys == entry["keys"] for keys, _ in theirs):
                yield f"  - {dotted(entry['keys'])} (yours, which disconnect puts back)"
            yield f"  + {dotted(entry['keys'])}: {json.dumps(entry['value'], ensure_ascii=False)}"


def _report(changes: list[Change]) -> None:
    for path, before, after, *_ in changes:
        if after != before:
            verb = "Created" if before is None else "Removed" if after is None else "Changed"
            click.echo(printable(f"{verb} {path}"))


def _in_order(names: set[str]) -> list[str]:
    return [name for name in NAMES if name in names]


def _labels(names: set[str]) -> str:
    return ", ".join(client_named(name).label for name in _in_order(names))
