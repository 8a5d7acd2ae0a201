"""Git, run so that nothing in an agent's directory can make it execute anything."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from agentsettings.common.processes import tethered
from governor.runner.process import without_our_settings

TIMEOUT_SECONDS = 30 * 60
SAFE = [
    "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false",
]  # fmt: skip
UNATTENDED = {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh"}


class GitError(Exception):
    pass


@dataclass(frozen=True)
class Git:
    directory: Path
    variables: dict[str, str] = field(default_factory=dict)

    def __call__(self, *arguments: str | Path, stdin: bytes = b"") -> str:
        return self.output(*arguments, stdin=stdin).decode(errors="replace").removesuffix("\n")

    def output(self, *arguments: str | Path, stdin: bytes = b"") -> bytes:
        try:
            return subprocess.run(
                tethered(["git", *SAFE, *map(str, arguments)]),
                cwd=self.directory,
                env=without_our_settings() | UNATTENDED | self.variables,
                input=stdin,
                capture_output=True,
                check=True,
                timeout=TIMEOUT_SECONDS,
                start_new_session=True,  # With no terminal, ssh cannot wait for an answer.
            ).stdout
        except subprocess.CalledProcessError as error:
            raise GitError(" ".join(error.stderr.decode(errors="replace").split())) from None
        except (OSError, subprocess.TimeoutExpired) as error:
            raise GitError(str(error)) from None

    def using(self, **variables: str | Path) -> "Git":
        return replace(self, variables=self.variables | {k: str(v) for k, v in variables.items()})

    def snapshot(self) -> str:
        """The tree of the files as they stand, less the ignored ones. It updates the index.

        Not `git add`, which runs git inside each submodule, under the submodule's own config.
        """
        deleted = self.output(
            "diff-files", "-z", "--name-only", "--diff-filter=D", "--ignore-submodules=all"
        )
        self("update-index", "-z", "--force-remove", "--stdin", stdin=deleted)
        paths = self.output("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        self("update-index", "-z", "--add", "--remove", "--replace", "--stdin", stdin=paths)
        return self("write-tree")

    def diff(self, old: str, new: str) -> str:
        return self.output("diff-tree", "-p", "-M", old, new).decode(errors="replace")


@contextmanager
def changes_in(directory: Path) -> Iterator[Callable[[], str]]:
    """Yields a function that returns the diff since now. Outside a checkout, that is empty.

    The checkout's own index and objects are left as they are.
    """
    with tempfile.TemporaryDirectory() as folder:
        before = None
        with suppress(GitError):
            git = _aside(directory, Path(folder))
            before = git.snapshot()

        def diff() -> str:
            with suppress(GitError):
                return git.diff(before, git.snapshot()) if before else ""
            return ""

        yield diff


def _aside(directory: Path, folder: Path) -> Git:
    """Git for the checkout, writing its index and new objects to `folder` instead."""
    git = Git(Path(Git(directory)("rev-parse", "--show-toplevel")))
    index, objects = (
        git.directory / git("rev-parse", "--git-path", n) for n in ("index", "objects")
    )
    if index.exists():
        shutil.copy2(index, folder / "index")
    return git.using(
        GIT_INDEX_FILE=folder / "index",
        GIT_OBJECT_DIRECTORY=folder,
        GIT_ALTERNATE_OBJECT_DIRECTORIES=objects,
    )
