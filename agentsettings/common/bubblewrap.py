"""What the sandboxes on the server and on a client have in common."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

# Without these, a child could read our environment, and reach hidden files, through /proc.
OWN_PROCESSES = ["--unshare-pid", "--proc", "/proc"]


def working_bubblewrap(options: list[str]) -> list[str] | None:
    """The start of a sandboxed command, if a trial works. Many containers forbid namespaces."""
    if program := shutil.which("bwrap"):
        trial = [program, *options, "/bin/sh", "-c", ":"]
        if subprocess.run(trial, capture_output=True, check=False).returncode == 0:
            return [program, *options]
    return None


def hiding(paths: Iterable[Path]) -> list[str | Path]:
    """The options that make each folder empty and each file unreadable, outer ones first."""
    options: list[str | Path] = []
    for path in sorted({path.resolve() for path in paths if os.path.exists(path)}):  # noqa: PTH110
        options += ["--tmpfs", path] if path.is_dir() else ["--ro-bind", os.devnull, path]
    return options
