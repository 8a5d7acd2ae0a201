"""Noticing that a client has gone without saying so. On Windows, only its silence tells."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

SHELLS = {"sh", "bash", "dash", "zsh", "fish", "ksh", "tcsh", "nu", "pwsh"}
MOST_SHELLS = 3


def client_above(hooks_parent: int) -> int | None:
    """The process that ran a hook, through however many shells."""
    pid = hooks_parent
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        for _ in range(MOST_SHELLS if os.name == "posix" else 0):
            parent, name = _parent_and_name(pid)
            if Path(name).name.lstrip("-") not in SHELLS:
                return pid
            pid = parent
    return None


def is_gone(pid: int) -> bool:
    try:
        os.kill(pid, 0)  # It sends nothing.
    except (ProcessLookupError, PermissionError):  # Another user has its number now.
        return True
    return False


def _parent_and_name(pid: int) -> tuple[int, str]:
    if Path("/proc/self/stat").exists():
        stat = Path(f"/proc/{pid}/stat").read_text(errors="replace")
        name, _, rest = stat.partition("(")[2].rpartition(")")
        return int(rest.split()[1]), name
    asking = ["/bin/ps", "-o", "ppid=", "-o", "comm=", "-p", str(pid)]
    parent, name = subprocess.check_output(asking, text=True, timeout=2).strip().split(None, 1)
    return int(parent), name
