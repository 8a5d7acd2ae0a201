"""Changing people's settings files on disk, with a ledger from which it can be undone."""

import json
import os
import shutil
import stat
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import click

from agentsettings.common.characters import printable
from agentsettings.common.home import replace_key, sync_directory
from governor.runner.everyday.setup.entries import (
    Document,
    Ours,
    Record,
    Unfit,
    add,
    commands_among,
    undo,
)

MAX_BYTES = 200 * 2**20
ATTEMPTS = 50
LOCK_SECONDS = 10


class Change(NamedTuple):
    path: Path
    before: str | None
    """None stands for no file."""
    after: str | None
    old: Record | None
    new: Record | None


class Ledger:
    """What we changed in each file, by its real path, and which folders we made."""

    def __init__(self, file: Path) -> None:
        self._file = file
        with naming(file, "read"):
            try:
                stored = json.loads(read(file) or '{"files": {}, "folders": []}')
                self._folders: list[str] = stored["folders"]
                self._records: dict[Path, Record] = {
                    real(path): record for path, record in stored["files"].items()
                }
            except (ValueError, LookupError, TypeError):
                raise Unfit("it is damaged. Delete it, then connect again") from None
        # A client that saves by renaming turns a link into a copy, which has our entries too.
        for record in list(self._records.values()):
            for entry in record["entries"]:
                self._records.setdefault(real(entry["file"]), record)

    @property
    def clients(self) -> set[str]:
        return {entry["client"] for record in self._records.values() for entry in record["entries"]}

    def adopt(self, entries: list[Ours]) -> None:
        """Finds the commands that we have no record of, as after our folder was deleted."""
        for path in {real(entry["file"]) for entry in entries} - self._records.keys():
            commands = commands_among([entry for entry in entries if real(entry["file"]) == path])
            record = Record(entries=commands, replaced=[], created=[])
            with suppress(Unfit, OSError):
                if commands and undo(text := read(path), record) != text:
                    self._records[path] = record

    def plan(self, wanted: list[Ours], clients: set[str]) -> list[Change]:
        """How these clients' files must change to hold just `wanted`. Refuses if any cannot."""
        files: dict[Path, list[Ours]] = {real(entry["file"]): [] for entry in wanted}
        for path, record in self._records.items():
            others = [entry for entry in record["entries"] if entry["client"] not in clients]
            if path in files or others != record["entries"]:
                files[path] = others
        for entry in wanted:
            files[real(entry["file"])].append(entry)
        changes, refusals = [], []
        for path, entries in files.items():
            try:
                with naming(path):
                    changes.append(self._change(path, sorted(entries, key=itemgetter("client"))))
            except click.ClickException as refusal:
                refusals.append(refusal.message)
        if refusals:
            raise click.ClickException("\n".join([*refusals, "Nothing was changed."]))
        return changes

    def apply(self, changes: list[Change]) -> None:
        for change in [change for change in changes if change.new is not change.old]:
            with naming(change.path):
                self._apply(change.path, change.new["entries"] if change.new else [])
        for folder in sorted(self._folders, reverse=True):
            if not any(path.is_relative_to(folder) for path in self._records):
                self._folders.remove(folder)
                with suppress(OSError):  # It has something of the person's in it.
                    Path(folder).rmdir()
        self._save(self._records)

    def _change(self, path: Path, entries: list[Ours]) -> Change:
        before, old = read(path), self._records.get(path)
        if old and old["entries"] == entries:
            document = Document(before or "", entries[0]["file"])
            if all(map(document.has, entries)):
                return Change(path, before, before, old, old)
        after, new = undo(before, old) if old else before, None
        if entries:
            after, new = add(after, entries)
        if after != before:
            _check_writable(path)
        return Change(path, before, after, old, new)

    def _apply(self, path: Path, entries: list[Ours]) -> None:
        """Starts again if a running client saves the file meanwhile."""
        if entries:
            for folder in reversed([each for each in path.parents if not each.exists()]):
                folder.mkdir(mode=0o700)
                self._folders.append(str(folder))
        with _clients_lock(path):
            _draft_of(path).unlink(missing_ok=True)  # A crash may have left one.
            for _ in range(ATTEMPTS):
                change = self._change(path, entries)
                if change.new:  # First, so that a crash cannot lose what we replace.
                    self._save(self._records | {path: change.new})
                if change.after == change.before or _swap(path, change.before, change.after):
                    self._records.pop(path, None)
                    self._records |= {path: change.new} if change.new else {}
                    return self._save(self._records)
        raise Unfit("another program keeps changing it. Close that, and try again")

    def _save(self, records: dict[Path, Record]) -> None:
        if not records and not self._folders:
            self._file.unlink(missing_ok=True)
            return
        files = {str(path): record for path, record in sorted(records.items())}
        text = json.dumps({"files": files, "folders": self._folders}, default=str)
        if self._file.parent.exists() and text != read(self._file):
            replace_key(self._file, text)


def real(path: str) -> Path:
    """Where a link leads, so that the link stays one."""
    return Path(os.path.realpath(path))


def read(path: Path) -> str | None:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise Unfit("it is not a file")
        if status.st_size > MAX_BYTES:
            raise Unfit(f"it is larger than {MAX_BYTES >> 20} MB")
        return path.read_bytes().decode(errors="surrogateescape")
    except FileNotFoundError:
        return None


@contextmanager
def naming(path: Path, verb: str = "change") -> Iterator[None]:
    try:
        yield
    except (Unfit, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise click.ClickException(printable(f"Cannot {verb} {path}: {cause}.")) from None


def _check_writable(path: Path) -> None:
    folder = next(each for each in path.parents if each.exists())
    for each, name in [(path, "it"), (folder, f"the folder {folder}")]:
        # Root may write anywhere, but the mode still says what the person wants.
        if each.exists() and not (os.access(each, os.W_OK) and each.stat().st_mode & 0o222):
            raise Unfit(f"{name} is read-only")


@contextmanager
def one_at_a_time() -> Iterator[None]:
    """Two commands at once would each save a ledger that lacks the other's changes."""
    if sys.platform == "win32":
        from filelock import FileLock

        with FileLock(Path(tempfile.gettempdir(), "agentsettings-connect.lock")):
            yield
    else:
        import fcntl

        with ExitStack() as held:
            # Locking the home folder itself leaves no file behind. NFS does not allow it.
            with suppress(OSError):
                home = os.open(Path.home(), os.O_RDONLY)
                held.callback(os.close, home)
                try:
                    fcntl.flock(home, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    click.echo("Waiting for another connect or disconnect to finish.", err=True)
                    fcntl.flock(home, fcntl.LOCK_EX)
            yield


@contextmanager
def _clients_lock(path: Path) -> Iterator[None]:
    """Claude Code holds a folder of this name from reading its settings to saving them."""
    lock, deadline = path.with_name(f"{path.name}.lock"), time.monotonic() + LOCK_SECONDS + 1
    is_held = False
    with suppress(OSError):
        while not is_held and time.monotonic() < deadline:
            try:
                lock.mkdir()
                is_held = True
            except FileExistsError:
                time.sleep(0.05)
                with suppress(FileNotFoundError):
                    # Its holder keeps it fresh, so an old one was left by a crash.
                    if time.time() - lock.stat().st_mtime > LOCK_SECONDS:
                        lock.rmdir()
    try:
        yield
    finally:
        if is_held:
            with suppress(OSError):
                lock.rmdir()


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.agentsettings-draft")


def _swap(path: Path, before: str | None, after: str | None) -> bool:
    """All or nothing, and only if the file still holds `before`."""
    draft, content = _draft_of(path), (after or "").encode(errors="surrogateescape")
    try:
        with open(draft, "xb", opener=partial(os.open, mode=0o600)) as file:
            if status := path.stat() if path.exists() else None:
                shutil.copystat(path, draft)
                if hasattr(os, "chown"):
                    with suppress(PermissionError):
                        os.chown(draft, status.st_uid, status.st_gid)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if read(path) != before:
            return False
        if after is None:
            path.unlink()
        elif status and (status.st_nlink > 1 or os.path.ismount(path)):
            # Renaming would part it from its other names, and emptying it first could lose it.
            draft.unlink()
            with path.open("r+b") as same:
                same.write(content)
                same.truncate()
        else:
            draft.replace(path)
        sync_directory(path.parent)
        return True
    finally:
        draft.unlink(missing_ok=True)
