"""What a runner keeps on disk: taking turns at it, and clearing out what is no longer used."""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_state_path

KEEP_SECONDS = 30 * 24 * 60 * 60


def runner_directory() -> Path:
    return user_state_path("agentsettings-runner")


@contextmanager
def turn_at(path: Path) -> Iterator[None]:
    """Among this machine's runners, and their threads. The lock's date is the path's last use."""
    runner_directory().mkdir(mode=0o700, parents=True, exist_ok=True)
    path.parent.mkdir(exist_ok=True)
    with _locked(lock := path.with_suffix(".lock"), fcntl.LOCK_EX):
        lock.touch()
        yield


def clear_out(folder: Path, keep_seconds: float) -> None:
    """Removes each path in it at which nobody has had a turn for that long."""
    for lock in folder.glob("*.lock"):
        with suppress(OSError), _locked(lock, fcntl.LOCK_EX | fcntl.LOCK_NB):
            if is_older(lock, keep_seconds):
                remove(lock.with_suffix(""))
                lock.unlink()


def is_older(path: Path, seconds: float) -> bool:
    return time.time() - path.stat().st_mtime >= seconds


def remove(directory: Path) -> None:
    """Through a temporary directory, whose clean-up copes with read-only folders."""
    if directory.exists():
        with tempfile.TemporaryDirectory(dir=directory.parent) as bin_:
            shutil.move(directory, bin_)


@contextmanager
def _locked(lock: Path, how: int) -> Iterator[None]:
    while True:
        with lock.open("a") as file:
            fcntl.flock(file, how)
            if os.fstat(file.fileno()).st_nlink:  # Else it was cleared out while we waited.
                yield
                return
