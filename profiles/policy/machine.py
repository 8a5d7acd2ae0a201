"""What the analysis of a call asks of the machine that the call would run on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

# The variable that moves each client's folder out of the home folder.
MOVABLE = {
    "CLAUDE_CONFIG_DIR": ".claude",
    "CODEX_HOME": ".codex",
    "QWEN_HOME": ".qwen",
    "COPILOT_HOME": ".copilot",
}


@dataclass(frozen=True)
class Machine:
    """As it stands, a made-up machine with no links and no files, for trying a call out.

    The hook's subclass looks at the real disk. Paths are absolute, with forward slashes.
    """

    directory: str = "/home/dev/project"
    checkout: str = "/home/dev/project"
    home: str = "/home/dev"
    temporary: tuple[str, ...] = ("/tmp", "/var/tmp")
    data_directory: str = ""
    """Where Agent Settings keeps its keys and login, if we know."""
    moved: tuple[tuple[str, str], ...] = ()
    """Each client's folder that is not in its usual place, and that place."""

    def with_moved_folders(self, environment: Mapping[str, str]) -> Self:
        given = ((environment.get(variable), name) for variable, name in MOVABLE.items())
        moved = ((self.real_path(path), f"{self.home}/{name}") for path, name in given if path)
        return replace(self, moved=tuple(moved))

    def real_path(self, path: str) -> str:
        """Where the path leads, once links are followed."""
        return path

    def expand(self, pattern: str) -> list[str] | None:
        """The paths that a glob matches. None if that cannot be known."""
        return None

    def is_folder(self, path: str) -> bool:
        return path in {self.directory, self.checkout, self.home, *self.temporary}

    def is_file(self, path: str) -> bool:
        return False

    def variable(self, name: str) -> str | None:
        """A variable that the agent's shell is sure to have."""
        return {"HOME": self.home, "TMPDIR": self.temporary[0]}.get(name)

    def current_branch(self, directory: str) -> str | None:
        return "feature"

    def push_destination(self, directory: str) -> tuple[str, str] | None:
        """The remote and branch that a bare `git push` would reach."""
        return "origin", "feature"

    def default_branches(self, directory: str, remote: str) -> frozenset[str]:
        return frozenset({"main", "master"})
