"""What a runner keeps on disk: a directory for each claimed run, and a mirror of each repository.

The agent gets a clone of the runner's mirror, and may do as it likes with that clone's `.git`.
The runner never reads it: it commits the files from the mirror, with an index of its own.
"""

import fcntl
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote, unquote

from platformdirs import user_state_path

from governor.runner.claimed.credentials import credentials_added
from governor.runner.git import Git, GitError

KEEP_SECONDS = 30 * 24 * 60 * 60
# Set in the agent's clone too, since the sandbox hides the user's own git settings.
AUTHOR = ["-c", "user.name=Agent Settings", "-c", "user.email=runner@agentsettings.invalid"]


def runner_directory() -> Path:
    return user_state_path("agentsettings-runner")


@contextmanager
def empty_directory(url: str, thread: int) -> Iterator[Path]:
    """The same path for a whole thread, because CLIs file their conversations under it."""
    directory = runner_directory() / "worktrees" / f"{_fingerprint(url)}-{thread}"
    with _turn_at(directory):
        _clear_out(directory.parent, keep_seconds=0)  # What killed runners have left.
        _remove(directory)
        directory.mkdir()
        try:
            yield directory
        finally:
            with suppress(OSError):
                _remove(directory)


@dataclass(frozen=True)
class Worktree:
    directory: Path
    repository: str
    base_branch: str
    branch: str

    @property
    def mirror(self) -> Path:
        return runner_directory() / "mirrors" / _fingerprint(self.repository)

    def check_out(self, *, as_pushed: bool = False) -> None:
        """Carries on the branch where it exists, and else starts it from the base.

        With `as_pushed`, it must be in the repository, and what this runner has of it is dropped.
        """
        base = f"refs/heads/{self.base_branch}" if self.base_branch else "HEAD"
        with _turn_at(self.mirror):
            Git(self.mirror.parent)("init", "--bare", "--template=", self.mirror)
            self._git("fetch", "--no-tags", "--", self.repository, f"+{base}:{self._base}")
            self._git("update-ref", "-d", self._pushed)
            fetch = ["fetch", "--no-tags", "--", self.repository, f"+{self._head}:{self._pushed}"]
            if as_pushed:
                self._git(*fetch, f"+{self._head}:{self._head}")
            else:
                with suppress(GitError):  # The branch is new, or the mirror is ahead of it.
                    self._git(*fetch, f"{self._head}:{self._head}")
            if not self._git("for-each-ref", self._head):
                self._git("update-ref", self._head, self._base)
            self._forget_old_branches()
            only_ours = ["--single-branch", "--branch", self.branch]
            Git(self.directory)("clone", "--shared", *only_ours, *AUTHOR, self.mirror, ".")
        _clear_out(self.mirror.parent, KEEP_SECONDS)

    @contextmanager
    def at_base(self) -> Iterator[None]:
        """The directory holds the base's files meanwhile. Use it only before the agent starts."""
        clone = Git(self.directory)
        clone("switch", "--discard-changes", "--detach", self._git("rev-parse", self._base))
        yield
        clone("switch", "--discard-changes", self.branch)

    def is_pushed(self) -> bool:
        return bool(self._git("for-each-ref", self._pushed))

    def commit(self, message: str) -> str:
        """Commits what changed, and returns the whole branch's diff from its base."""
        with tempfile.TemporaryDirectory() as folder:
            files = Git(self.directory).using(
                GIT_DIR=self.mirror, GIT_WORK_TREE=self.directory, GIT_INDEX_FILE=f"{folder}/index"
            )
            files("read-tree", self._head)
            tree = files.snapshot()
        git = self._git
        if tree != git("rev-parse", f"{self._head}^{{tree}}"):
            # Commits that were held back are replaced, or their credential would stay in history.
            parent = f"{self._unpushed()[0]}^" if self.credentials() else self._head
            commit = git(*AUTHOR, "commit-tree", "-p", parent, tree, stdin=message.encode())
            git("update-ref", self._head, commit)
        return git.diff(git("merge-base", self._base, self._head), self._head)

    def credentials(self) -> list[str]:
        """The files to which a push would add a credential, in any of its commits."""
        added = (credentials_added(self._git, commit) for commit in self._unpushed())
        return sorted({path for paths in added for path in paths})

    def push(self) -> None:
        self._git("push", "--", self.repository, f"{self._head}:{self._head}")
        self._git("update-ref", self._pushed, self._head)

    def _unpushed(self) -> list[str]:
        """Oldest first."""
        published = [f"^{self._base}", f"^{self._pushed}"]
        return self._git(
            "rev-list", "--reverse", "--ignore-missing", self._head, *published
        ).split()

    def _forget_old_branches(self) -> None:
        """Git does not record when a branch was last used, so a file for each branch does."""
        (uses := self.mirror / "uses").mkdir(exist_ok=True)
        (uses / quote(self.branch, safe="")).touch()
        for use in uses.iterdir():
            if _is_older(use, KEEP_SECONDS):
                old = replace(self, branch=unquote(use.name))
                with suppress(GitError):  # It is tried again at the next run.
                    for ref in (old._head, old._base, old._pushed):
                        self._git("update-ref", "-d", ref)
                    use.unlink()

    @property
    def _git(self) -> Git:
        return Git(self.mirror).using(GIT_DIR=self.mirror)

    @property
    def _head(self) -> str:
        return f"refs/heads/{self.branch}"

    @property
    def _base(self) -> str:
        return f"refs/bases/{self.branch}"

    @property
    def _pushed(self) -> str:
        return f"refs/pushed/{self.branch}"


@contextmanager
def _turn_at(path: Path) -> Iterator[None]:
    """Keeps this machine's other runners and threads out. The lock's date records the last use."""
    runner_directory().mkdir(mode=0o700, parents=True, exist_ok=True)
    path.parent.mkdir(exist_ok=True)
    with _locked(lock := path.with_suffix(".lock"), fcntl.LOCK_EX):
        lock.touch()
        yield


@contextmanager
def _locked(lock: Path, how: int) -> Iterator[None]:
    while True:
        with lock.open("a") as file:
            fcntl.flock(file, how)
            if os.fstat(file.fileno()).st_nlink:  # Else it was cleared out while we waited.
                yield
                return


def _clear_out(folder: Path, keep_seconds: float) -> None:
    """Removes each path in the folder that is not locked, and has not been used for that long."""
    for lock in folder.glob("*.lock"):
        with suppress(OSError), _locked(lock, fcntl.LOCK_EX | fcntl.LOCK_NB):
            if _is_older(lock, keep_seconds):
                _remove(lock.with_suffix(""))
                lock.unlink()


def _is_older(path: Path, seconds: float) -> bool:
    return time.time() - path.stat().st_mtime >= seconds


def _remove(directory: Path) -> None:
    """Through a temporary directory, whose clean-up copes with read-only folders."""
    if directory.exists():
        with tempfile.TemporaryDirectory(dir=directory.parent) as bin_:
            shutil.move(directory, bin_)


def _fingerprint(address: str) -> str:
    return hashlib.sha256(address.encode()).hexdigest()[:12]
