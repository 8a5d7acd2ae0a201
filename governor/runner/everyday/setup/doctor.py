"""`agentsettings doctor`: what is and is not enforced here, and how to mend it."""

import json
import os
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from agentsettings.common.characters import printable
from governor.runner.everyday import home
from governor.runner.everyday.bridge.confirming import confirm_servers
from governor.runner.everyday.clients import NAMES, client_named
from governor.runner.everyday.clients.base import Problem
from governor.runner.everyday.helper import control
from governor.runner.everyday.home import Connection
from governor.runner.everyday.setup.connecting import binding, entries_for, installed
from governor.runner.everyday.setup.enrolment import Enrolment, saved_connection
from governor.runner.everyday.setup.entries import Document, Unfit
from governor.runner.everyday.setup.files import read

# Text is something to know, which needs no mending.
Finding = str | Problem

NO_SANDBOX = (
    "No OS sandbox is added to a session that you start yourself. Rules judge each call, "
    "but not what a permitted program then does."
)


def examine(directory: Path) -> bool:
    """Whether all is well."""
    folder = home.machine_folder()
    connection = saved_connection(folder)
    if not connection or not connection.clients:
        remedy = "Run `agentsettings login URL`, then `agentsettings connect`."
        return _show("This machine", [Problem("It is not connected.", remedy)])

    results = [_show("This machine", _machine(connection, folder, directory))]
    found = installed()
    for name in NAMES:
        label = client_named(name).label
        if name in connection.clients:
            results.append(_show(label, _client(name, folder, directory)))
        elif name in found:
            _show(label, [f"Not connected. To govern it, run `agentsettings connect {name}`."])
    return all(results)


def _machine(connection: Connection, folder: Path, directory: Path) -> Iterator[Finding]:
    known = Enrolment.load(folder)
    yield f"Connected to {connection.url} as {known.user}, in the workspace {known.workspace}."
    try:
        status = control.status(folder, directory)
    except OSError as error:
        yield Problem(f"Every call is refused, because {error}", "Run `agentsettings connect`.")
        return
    if status["is_revoked"] and status["suspension"]:
        yield Problem("This machine is suspended, so every call is refused.", status["suspension"])
    elif status["is_revoked"]:
        remedy = f"Run `agentsettings login {connection.url}`, then `agentsettings connect`."
        yield Problem("This machine is revoked, so every call is refused.", remedy)
    elif status["trouble"]:
        hours = status["offline_seconds_left"] / 3600
        left = (
            f"Ordinary work can go on for {hours:.1f} hours." if hours > 0 else "Work is refused."
        )
        what = f"The server is away: {status['trouble'].rstrip('.')}. {left}"
        yield Problem(what, "Check the network and the server.")
    else:
        yield "The helper is running, and the server answers."
    if waiting := status["waiting_events"]:
        yield f"Audit events waiting to be delivered: {waiting:,}."

    if status["project"]:
        yield binding(status)
    elif connection.only_projects and not status["refusal"]:
        yield "This directory matches no project, so nothing is enforced in it (--only-projects)."
    if status["refusal"] and not (status["is_revoked"] or status["trouble"]):
        yield Problem(f"Calls here are refused: {status['refusal']}", "Ask a workspace admin.")
    yield from confirm_servers(folder, connection.clients[0], directory)
    yield NO_SANDBOX


def _client(name: str, folder: Path, directory: Path) -> Iterator[Finding]:
    client = client_named(name)
    problems: list[Finding] = [
        *_missing_entries(name, folder),
        *client.problems(os.environ, directory),
        *_round_trip(name, folder, directory),
    ]
    yield from problems or ["The hook and the gateway are in its settings, and the hook answers."]
    yield from client.notes("")


def _missing_entries(name: str, folder: Path) -> Iterator[Problem]:
    entries, remedy = entries_for({name}, folder), f"Run `agentsettings connect {name}`."
    for file in dict.fromkeys(entry["file"] for entry in entries):
        try:
            document = Document(read(Path(file)) or "", file)
        except (Unfit, OSError) as error:
            yield Problem(f"Cannot read {file}: {error}.", "Mend the file.")
            continue
        missing = [e["keys"] for e in entries if e["file"] == file and not document.has(e)]
        if any("trusted_hash" in keys for keys in missing):
            yield Problem(f"{file} does not trust our hook, so it is skipped.", remedy)
        if names := [".".join(keys) for keys in missing if "trusted_hash" not in keys]:
            yield Problem(f"Missing or out of date in {file}: {', '.join(names)}.", remedy)


def _round_trip(name: str, folder: Path, directory: Path) -> Iterator[Problem]:
    """The helper answers this payload without starting a run."""
    ping = json.dumps({"agentsettings": "ping", "cwd": str(directory)}).encode()
    hook = home.commands_for(name, folder).hook
    try:
        done = subprocess.run(hook, input=ping, capture_output=True, timeout=control.ANSWER_SECONDS)
        if done.returncode == 0 and b'"pid"' in done.stdout:
            return
        cause = (done.stderr or done.stdout).decode(errors="replace").strip()
    except (OSError, subprocess.TimeoutExpired) as error:
        cause = str(error)
    yield Problem(f"The hook does not answer: {cause}", f"Run `agentsettings connect {name}`.")


def _show(heading: str, findings: Iterable[Finding]) -> bool:
    click.secho(heading, bold=True)
    is_well = True
    for finding in findings:
        if isinstance(finding, Problem):
            is_well = False
            click.echo(f"  {click.style('Problem:', fg='red')} {printable(finding.what)}")
            click.echo(f"    {printable(finding.remedy)}")
        else:
            click.echo(f"  {printable(finding)}")
    return is_well
