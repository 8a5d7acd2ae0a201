"""Bubblewrap around an agent: it writes only to its worktree and scratch, and cannot see us."""

import os
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from platformdirs import user_data_path

from governor.runner.agents.base import Job
from governor.runner.agents.gemini_family import link_login

# A process namespace of its own hides the runner, whose environment holds its token.
CONFINED = [
    "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-pid", "--unshare-ipc",
    "--cap-drop", "ALL", "--die-with-parent",
]  # fmt: skip
# Root without its capabilities cannot nest a sandbox, as Codex does, so it goes by another name.
AS_NOBODY = ["--unshare-user", "--uid", "65534", "--gid", "65534"]
# Replaced by empty ones. The machine's hold sockets, which a read-only mount would leave open.
PRIVATE = [Path("/tmp"), Path("/run")]
# The presets start with npx or uvx, which stop if they cannot write to these.
CACHES = ["npm_config_cache", "UV_CACHE_DIR", "UV_TOOL_DIR"]

# Puts a sandbox in front of a server's command, given the folder that it starts in.
Confine = Callable[[list[str], Path], list[str]]


@dataclass(frozen=True)
class Sandbox:
    program: str
    hidden: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    """Inside what is hidden."""

    def wrap(self, command: list[str], job: Job) -> list[str]:
        return self._around(command, job, [job.directory, job.scratch], job.directory)

    def wrap_server(self, job: Job, command: list[str], start_in: Path) -> list[str]:
        """No scratch: a server outlives each attempt, so it could race `remove_links`."""
        caches = [f"{name}={PRIVATE[0] / name.lower()}" for name in CACHES]
        return self._around(["/usr/bin/env", *caches, *command], job, [job.directory], start_in)

    def _around(
        self, command: list[str], job: Job, writable: list[Path], start_in: Path
    ) -> list[str]:
        arguments: list[str | Path] = [*_confining(self.program)]
        for folder in PRIVATE:
            arguments += ["--tmpfs", folder]
        for path in _needed_from_private(job):
            arguments += ["--ro-bind-try", path, path]
        secret = [*self.hidden, *job.hidden, user_data_path("agentsettings"), job.scratch.parent]
        for path in sorted({path.resolve() for path in secret if path.exists()}):
            arguments += ["--tmpfs", path] if path.is_dir() else ["--ro-bind", os.devnull, path]
        for path in self.readable:
            arguments += ["--ro-bind", path.resolve(), path.resolve()]
        for path in writable:
            arguments += ["--bind", path.resolve(), path.resolve()]
        arguments += ["--setenv", "TMPDIR", PRIVATE[0], "--chdir", start_in, "--"]
        return [*map(str, arguments), *command]


def find_sandbox(hidden: tuple[Path, ...]) -> Sandbox | None:
    """Tried out, since many containers and some kernels refuse the namespaces that it needs."""
    if program := shutil.which("bwrap"):
        trial = subprocess.run([*_confining(program), "true"], capture_output=True, check=False)
        if trial.returncode == 0:
            return Sandbox(program, hidden)
    return None


def with_own_state(job: Job) -> Job:
    """Claude Code alone keeps its conversations in the user's home, which is read-only here."""
    theirs = Path(job.environment.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    ours = job.scratch / "claude"
    remove_links(job.scratch)
    link_login(theirs, ours, [".credentials.json"])
    return replace(job, environment={**job.environment, "CLAUDE_CONFIG_DIR": str(ours)})


def remove_links(scratch: Path) -> None:
    """An agent could leave one where an adapter is about to write, outside the sandbox."""
    for folder, folders, files in os.walk(scratch):
        for path in (Path(folder, name) for name in [*folders, *files]):
            if path.is_symlink() and path != scratch / "claude/.credentials.json":
                path.unlink()


def _confining(program: str) -> list[str]:
    return [program, *CONFINED, *(AS_NOBODY if os.geteuid() == 0 else [])]


def _needed_from_private(job: Job) -> set[Path]:
    """The resolver's settings, and whatever holds the user's home or programs."""
    folders = [job.environment.get("HOME", ""), *job.environment.get("PATH", "").split(os.pathsep)]
    return {Path("/etc/resolv.conf").resolve()} | {
        private / path.relative_to(private).parts[0]
        for path in map(Path, folders)
        for private in PRIVATE
        if private in path.parents
    }
