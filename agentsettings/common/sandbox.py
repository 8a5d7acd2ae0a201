"""Keeping the server's data and processes from the scripts and stdio servers that it starts.

Admins give those programs other files to work on, so every other path stays visible.
"""

import glob
import os
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

from django.conf import settings

from agentsettings.common.bubblewrap import OWN_PROCESSES, hiding, working_bubblewrap
from agentsettings.common.errors import Refusal

# Root keeps its access to other files, but loses the capabilities that could uncover hidden ones.
DROPPED_CAPABILITIES = ["SYS_ADMIN", "SYS_MODULE", "SYS_PTRACE", "SYS_RAWIO", "DAC_READ_SEARCH"]
PROGRAMS_HOME = "programs-home"
SSH_CONFIG = Path("/etc/ssh/ssh_config")
NEEDS_SANDBOX = (
    "may run only in a sandbox, and bubblewrap cannot work on this server. "
    "For a container, compose.yaml says how to let it."
)


def has_sandbox() -> bool:
    return _bubblewrap() is not None


def lacks_required_sandbox() -> bool:
    return settings.REQUIRE_SANDBOX and not has_sandbox()


@contextmanager
def sandboxed(command: list[str], *, scratch: Path, start_in: Path) -> Iterator[list[str]]:
    """Yields the command to start, which must end within the block."""
    if lacks_required_sandbox():
        raise Refusal(f"This program {NEEDS_SANDBOX}")
    if (bubblewrap := _bubblewrap()) is None:
        yield command
        return
    with _database_files() as database, _ssh_includes_as_ours() as for_ssh:
        # A key file may be a link to somewhere else.
        hidden = hiding([settings.HOME, *settings.HOME.glob("*.key"), *database])
        own = ["--bind", scratch.resolve(), scratch.resolve(), "--chdir", start_in.absolute()]
        options = [*hidden, *_stand_in_home(), *for_ssh, *own]
        if Path.home().resolve() != (data := settings.HOME.resolve()):
            options += ["--remount-ro", data]  # Or a write there would succeed, and be lost.
        yield [*bubblewrap, *map(str, options), "--", *command]


@cache
def _bubblewrap() -> list[str] | None:
    """Without --die-with-parent: `tethered` does that, and gives a server time to stop."""
    dropped = [word for name in DROPPED_CAPABILITIES for word in ("--cap-drop", f"CAP_{name}")]
    return working_bubblewrap(["--dev-bind", "/", "/", *OWN_PROCESSES, *dropped])


@contextmanager
def _database_files() -> Iterator[list[Path]]:
    database = settings.DATABASES["default"]
    if not database["ENGINE"].endswith("sqlite3"):
        logins = (database["OPTIONS"].get(name) for name in ("passfile", "sslkey"))
        yield [Path(login) for login in logins if login]
    elif (file := Path(database["NAME"]).resolve()).is_relative_to(settings.HOME.resolve()):
        yield []
    else:
        # SQLite deletes its log with the last connection, and the next log would not be hidden.
        with closing(sqlite3.connect(file)) as connection:
            connection.execute("PRAGMA schema_version").fetchall()
            yield [Path(f"{file}{suffix}") for suffix in ("", "-wal", "-shm")]


@contextmanager
def _ssh_includes_as_ours() -> Iterator[list[str | Path]]:
    """In a user's sandbox root's files belong to nobody, and ssh refuses to include such a file."""
    if os.geteuid() == 0 or not (included := _included_by(SSH_CONFIG, set())):
        yield []
        return
    with tempfile.TemporaryDirectory() as folder:
        options: list[str | Path] = []
        for number, file in enumerate(included):
            (copy := Path(folder, str(number))).touch(0o600)
            options += ["--ro-bind", shutil.copyfile(file, copy), file]
        yield options


def _included_by(config: Path, found: set[Path]) -> set[Path]:
    text = config.read_text(errors="replace") if os.access(config, os.R_OK) else ""
    for pattern in " ".join(re.findall(r"(?im)^\s*include\s+(.+)", text)).split():
        for name in glob.glob(str(SSH_CONFIG.parent / pattern.strip('"'))):  # noqa: PTH207
            file = Path(name).resolve()
            if file not in found and file.is_file() and os.access(file, os.R_OK):
                found.add(file)
                _included_by(file, found)
    return found


def _stand_in_home() -> list[str | Path]:
    """A lasting home if the real one is hidden, or npx and uvx would download at every start."""
    home = Path.home().resolve()
    if not home.is_relative_to(settings.HOME.resolve()):
        return []
    (stand_in := settings.HOME / PROGRAMS_HOME).mkdir(exist_ok=True)
    return ["--bind", stand_in, home]
