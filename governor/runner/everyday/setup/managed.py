"""`agentsettings connect --managed`: the files that an admin enforces on a whole machine."""

import sys
from collections import defaultdict
from contextlib import suppress
from pathlib import Path, PurePath

import click

from agentsettings.client.api import credentials
from agentsettings.common.characters import printable
from governor.runner.everyday.clients import client_named
from governor.runner.everyday.clients.base import Commands, System
from governor.runner.everyday.clients.cli import this_system
from governor.runner.everyday.home import BRIDGE
from governor.runner.everyday.setup.connecting import as_stored
from governor.runner.everyday.setup.entries import Ours, add
from governor.runner.everyday.setup.files import naming, read
from governor.runner.hooks import program

USUAL_PYTHON: dict[System, str] = {
    "linux": "/opt/agentsettings/bin/python",
    "macos": "/opt/agentsettings/bin/python",
    "windows": r"C:\Program Files\AgentSettings\Scripts\python.exe",
}
README = """\
# Managed settings for Agent Settings

These files make each client run our hook for every user of a machine. They hold no token.

1. Install Agent Settings for all users, in a virtual environment that only administrators can
   change, so that its Python is the one named below. Put its `agentsettings` on the PATH.
   Do this first: without it, the hook refuses every call.
2. Copy each file to its place, readable by all and writable only by administrators. If a machine
   has that file already, put its copy here and run `agentsettings connect --managed` again.
   That adds our entries and keeps the rest.
3. Each person runs `agentsettings login {url}`, then `agentsettings connect`.
   Until then their calls are refused, with that advice.

VS Code's own agent has no such file. Those for macOS and Windows are untested.
"""


def write_managed(directory: Path, names: list[str], dry_run: bool) -> None:
    url = ""
    with suppress(click.ClickException):
        url = credentials()[0].rstrip("/")
    texts, readme = {}, [README.format(url=url or "URL")]
    for system in USUAL_PYTHON:
        python = _python_on(system)
        readme += [f"## {system}\n\nPython: `{python}`\n", "| File | Goes to |", "|---|---|"]
        for place, entries in _files(names, system, python, url).items():
            file = directory.joinpath(system, *place.parts[1:])
            with naming(file):
                texts[file] = add(read(file), entries)[0]
            readme.append(f"| `{file.relative_to(directory).as_posix()}` | `{place}` |")
        readme.append("")
    texts[directory / "README.md"] = "\n".join(readme)

    for file, text in texts.items():
        if not dry_run:
            with naming(file):
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(text.encode(errors="surrogateescape"))
        click.echo(printable(f"{'Would write' if dry_run else 'Wrote'} {file}"))
    if not url:
        click.echo("You are not logged in, so these files accept a connection to any server.")


def _files(names: list[str], system: System, python: str, url: str) -> dict[PurePath, list[Ours]]:
    files = defaultdict(list)
    for name in names:
        # Both programs find the person's connection from their home folder.
        commands = Commands(
            hook=[python, "-I", "-m", program.__name__, "--managed", name, *url.split()],
            bridge=[python, "-I", "-m", BRIDGE, name],
            system=system,
        )
        for entry in client_named(name).managed_entries(commands):
            files[entry.file].append(as_stored(name, entry))
    return files


def _python_on(system: System) -> str:
    """That of this install, if other users of such a machine could run it."""
    homes = [str(Path.home()), "/home", "/root", "/Users"]
    paths = [Path(sys.executable), Path(sys.executable).resolve(), Path(program.__file__)]
    is_personal = any(path.is_relative_to(home) for path in paths for home in homes)
    return sys.executable if system == this_system() and not is_personal else USUAL_PYTHON[system]
