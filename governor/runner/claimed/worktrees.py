"""A claimed run's directory and branch.

The agent gets a clone of the runner's mirror, and may do as it likes with that clone's `.git`.
The runner never reads it: it commits the files from the mirror, with an index of its own.
"""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote, unquote

from governor.runner.directories import (
    KEEP_SECONDS,
    clear_out,
    is_older,
    remove,
    runner_directory,
    turn_at,
)
from governor.runner.git import Git, GitError

# Also the clone's, since the agent cannot see its user's git settings.
AUTHOR = ["-c", "user.name=Agent Settings", "-c", "user.email=runner@agentsettings.invalid"]


@contextmanager
def empty_directory(url: str, thread: int) -> Iterator[Path]:
    """The same path for a whole thread, because CLIs file their conversations under it."""
    directory = runner_directory() / "worktrees" / f"{_fingerprint(url)}-{thread}"
    with turn_at(directory):
        clear_out(directory.parent, keep_seconds=0)  # What killed runners have left.
        remove(directory)
        directory.mkdir()
        try:
            yield directory
        finally:
            with suppress(OSError):
                remove(directory)


@dataclass(frozen=True)
class Worktree:
    directory: Path
    repository: str
    base_branch: str
    branch: str

    @property
    def mirror(self) -> Path:
        return runner_directory() / "mirrors" / _fingerprint(self.repository)

    def check_out(self) -> None:
        """Carries on the branch where it exists, and else starts it from the base."""
        base = f"refs/heads/{self.base_branch}" if self.base_branch else "HEAD"
        with turn_at(self.mirror):
            Git(self.mirror.parent)("init", "--bare", "--template=", self.mirror)
            self._git("fetch", "--no-tags", "--", self.repository, f"+{base}:{self._base}")
            with suppress(GitError):  # It is new, or this runner has commits that it lacks.
                self._git("fetch", "--no-tags", "--", self.repository, f"{self._head}:{self._head}")
            if not self._git("for-each-ref", self._head):
                self._git("update-ref", self._head, self._base)
            self._forget_old_branches()
            only_ours = ["--single-branch", "--branch", self.branch]
            Git(self.directory)("clone", "--shared", *only_ours, *AUTHOR, self.mirror, ".")
        clear_out(self.mirror.parent, KEEP_SECONDS)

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
            commit = git(*AUTHOR, "commit-tree", "-p", self._head, tree, stdin=message.encode())
            git("update-ref", self._head, commit)
        return git.diff(git("merge-base", self._base, self._head), self._head)

    def push(self) -> None:
        self._git("push", "--", self.repository, f"{self._head}:{self._head}")

    def _forget_old_branches(self) -> None:
        """Git dates commits, not their use, so each branch has a file that does."""
        (uses := self.mirror / "uses").mkdir(exist_ok=True)
        (uses / quote(self.branch, safe="")).touch()
        for use in uses.iterdir():
            if is_older(use, KEEP_SECONDS):
                old = replace(self, branch=unquote(use.name))
                with suppress(GitError):  # It is tried again at the next run.
                    self._git("update-ref", "-d", old._head)
                    self._git("update-ref", "-d", old._base)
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


def _fingerprint(address: str) -> str:
    return hashlib.sha256(address.encode()).hexdigest()[:12]
