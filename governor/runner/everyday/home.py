"""This machine's folder in our data directory, and the connection that is saved there."""

import json
import os
import re
import shutil
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

from agentsettings.common.home import replace_key
from governor.runner.hooks import program

if TYPE_CHECKING:
    from governor.runner.everyday.clients.base import Commands, System

# The clients run a copy, whose path stays the same when the package or Python is upgraded.
HOOK = "agentsettings-hook.py"
BRIDGE = "governor.runner.everyday.bridge"
KEPT_VARIABLES = re.compile(
    r"HOME|PATH|TMPDIR|XDG_\w+_HOME|SSL_CERT_(FILE|DIR)|(HTTPS?|ALL|NO)_PROXY"
    r"|USERPROFILE|(LOCAL)?APPDATA|SYSTEMROOT|PATHEXT|TE?MP",
    re.IGNORECASE,
)


def machine_folder() -> Path:
    """It may not exist yet. The starter rules keep agents out of it."""
    return Path(program.usual_folder())


def _kept_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if KEPT_VARIABLES.fullmatch(name)}


@dataclass(frozen=True)
class Connection:
    url: str
    credential: str = field(repr=False)
    clients: list[str]
    only_projects: bool = False
    environment: dict[str, str] = field(default_factory=_kept_variables, repr=False)
    """The helper's, from when the person connected. A checkout can set a client's variables."""

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """None if the machine is not connected. Raises ValueError if the file is damaged."""
        try:
            return cls(**json.loads((folder / program.CONNECTION).read_bytes()))
        except FileNotFoundError:
            return None
        except (TypeError, ValueError):
            raise ValueError("The saved connection is damaged. Connect again.") from None

    def save(self, folder: Path) -> None:
        """A helper that is running notices, and makes way for a new one."""
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        folder.chmod(0o700)
        copy_hook(folder)
        replace_key(folder / program.CONNECTION, json.dumps(asdict(self)))


def forget(folder: Path) -> None:
    """Stop the helper first. Events that were not delivered go too."""
    from governor.runner.skill_folders import forget_files  # The bridge starts without it.

    forget_files()
    ours = [program.CONNECTION, program.ADDRESS, HOOK, "helper.*", "state-*"]
    for file in [file for pattern in ours for file in folder.glob(pattern)]:
        file.unlink(missing_ok=True)
    shutil.rmtree(folder / "lists", ignore_errors=True)  # The bridge's.


def copy_hook(folder: Path) -> None:
    text, copy = Path(program.__file__).read_text("ascii"), folder / HOOK
    if not copy.exists() or copy.read_text("ascii", "replace") != text:
        replace_key(copy, text)


def commands_for(client: str, folder: Path) -> "Commands":
    """For a person's own settings."""
    from governor.runner.everyday.clients.base import Commands  # The bridge starts without it.

    systems: dict[str, System] = {"darwin": "macos", "win32": "windows"}
    return Commands(
        hook=[sys.executable, "-I", "-S", str(folder / HOOK), "--user", client, str(folder)],
        bridge=[sys.executable, "-E", "-P", "-m", BRIDGE, client, str(folder)],
        system=systems.get(sys.platform, "linux"),
    )
