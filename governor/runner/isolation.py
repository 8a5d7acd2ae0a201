"""Bubblewrap around an agent: it writes only to its worktree and scratch folder.

Our own data and the user's home are hidden, except for the programs installed in the home. So
are the files that rules deny, and where they deny hosts, a proxy is the only way out.
"""

import os
import pwd
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from platformdirs import user_data_path

from agentsettings.common.bubblewrap import OWN_PROCESSES, hiding, working_bubblewrap
from governor.protocol.outcomes import Line
from governor.runner.agents.base import Job
from governor.runner.locks.files import LockedFiles, is_within, pinning, read_only
from governor.runner.locks.network import VARIABLES, Door, door_to
from governor.runner.locks.proxy import Proxy

CONFINED = [
    "--ro-bind", "/", "/", "--dev", "/dev", *OWN_PROCESSES, "--unshare-ipc", "--cap-drop", "ALL",
    "--die-with-parent",
]  # fmt: skip
# Root without its capabilities cannot nest a sandbox, as Codex does, so it runs as nobody.
AS_NOBODY = ["--unshare-user", "--uid", "65534", "--gid", "65534"]
# Replaced by empty folders, because a read-only mount would leave the sockets in them usable.
PRIVATE = [Path("/tmp"), Path("/run")]
# The presets start with npx or uvx, which stop if they cannot write to these.
CACHES = ["npm_config_cache", "UV_CACHE_DIR", "UV_TOOL_DIR"]
# Behind a company's proxy, a CLI cannot reach its model without the certificates that these name.
CERTIFICATES = ["NODE_EXTRA_CA_CERTS", "SSL_CERT_DIR", "SSL_CERT_FILE"]
# Where the shims of asdf and mise look up which version to start.
CHOSEN_VERSIONS = [".tool-versions", ".config/mise/config.toml"]
PROGRAM_FOLDERS = {"bin", "shims"}
# What installs and version managers keep beside their programs. The rest, such as ~/.local/share
# or ~/.cargo/credentials.toml, can hold logins.
BESIDE_PROGRAMS = [
    "global", "include", "installs", "lib", "lib64", "libexec", "plugins", "pyvenv.cfg", "store",
    "tools", "version", "versions",
]  # fmt: skip

# Puts a sandbox in front of a server's command, given the folder that it starts in.
Confine = Callable[[list[str], Path], list[str]]
Options = list[str | Path]


@dataclass(frozen=True)
class Sandbox:
    bubblewrap: tuple[str, ...]
    hidden: tuple[Path, ...] = ()
    shown: tuple[Path, ...] = ()
    """Paths in the home that may be read, unless they are also `hidden`."""
    readable: tuple[Path, ...] = ()
    """Paths that may be read even though they are inside a `hidden` one."""
    locked: LockedFiles = field(default_factory=LockedFiles)
    door: Door | None = None
    """Where rules deny hosts, a sandbox that has none reaches nothing."""

    @contextmanager
    def reaching(
        self,
        job: Job,
        say: Callable[[Line], None],
        needed: Iterable[str] = (),
        served: int | None = None,
    ) -> Iterator["Sandbox"]:
        """One that reaches the hosts that rules allow and the `needed` URLs, until the block ends.

        What listens on the port `served` inside it can be reached on the runner's loopback.
        """
        if not job.locks["unreachable"]:
            yield self
            return
        with door_to(Proxy(job.locks["unreachable"], needed, job.environment, say), served) as door:
            yield replace(self, door=door)

    def wrap(self, command: list[str], job: Job, protected: Sequence[Path] = ()) -> list[str]:
        """Confines the CLI, and shows it the login files that its adapter linked into scratch.

        Call `remove_links` before the adapter runs, so that no link there is the agent's own.
        """
        logins = [link.readlink() for link in _links_in(job.scratch)]
        kept = [*logins, *job.hook.files, *([job.skills.root] if job.skills else [])]
        settings = [path.resolve() for path in protected]
        sandbox = replace(self, shown=(*self.shown, *kept))
        options = sandbox._mounts(command, job, job.directory, job.scratch, kept=kept)
        options += chain(*pinning(settings, job.scratch.resolve()), *read_only(settings))
        return self._online(options, job, job.directory, command)

    def wrap_server(self, job: Job, command: list[str], start_in: Path) -> list[str]:
        """A server gets no scratch: it outlives an attempt, so it could race `remove_links`."""
        caches = [f"{name}={PRIVATE[0] / name.lower()}" for name in CACHES]
        options = self._mounts(command, job, job.directory)
        return self._online(options, job, start_in, ["/usr/bin/env", *caches, *command])

    def wrap_browser(self, job: Job, program: str) -> list[str]:
        """It keeps the runner's network, where its own options let it reach one address."""
        return self._command(self._mounts([program], job), PRIVATE[0], [program])

    def _online(self, options: Options, job: Job, start_in: Path, command: list[str]) -> list[str]:
        if job.locks["unreachable"]:
            options = [*options, "--unshare-net"]
        if self.door:
            options += chain(*read_only(self.door.files))
            options += chain(*(("--setenv", name, value) for name, value in VARIABLES.items()))
            command = [*self.door.command, *command]
        return self._command(options, start_in, command)

    def _command(self, options: Options, start_in: Path, command: list[str]) -> list[str]:
        options = [*options, "--setenv", "TMPDIR", PRIVATE[0], "--chdir", start_in, "--"]
        return [*self.bubblewrap, *map(str, options), *command]

    def _mounts(
        self, command: list[str], job: Job, *writable: Path, kept: Sequence[Path] = ()
    ) -> Options:
        """Each mount lies over those before it. `kept` can be read whatever rules say."""
        homes = _homes()
        emptied = {*(folder.resolve() for folder in PRIVATE), *homes}
        # A folder on the PATH may be the home itself, or hold it.
        needed = {
            path
            for path in _needed_by(command, job, homes) | self._needed_by_door(homes)
            if not any(folder.is_relative_to(path) for folder in emptied)
        }
        needed.update(step for path in self.shown for step in _way_to(path))
        needed.update(link for path in [*writable, *self.readable] for link in _links_to(path))
        secret = [*self.hidden, *job.hidden, user_data_path("agentsettings"), job.scratch.parent]
        denied = self.locked.outside(self.locked.unreadable)
        # A mount cannot be renamed, so no other hook can be put in the place of ours.
        on_the_way = {folder for path in kept for folder in path.resolve().parents}
        pins = {folder for folder in on_the_way if is_within(folder, emptied)}

        options = [*hiding(emptied | pins), *_showing(needed, emptied), *hiding(secret + denied)]
        covered = [job.scratch.parent.resolve(), *denied]
        kept = [path for path in kept if is_within(path.resolve(), covered) and path.exists()]
        options += chain(*read_only(path.resolve() for path in [*self.readable, *kept]))
        for path in writable:
            options += ["--bind", path.resolve(), path.resolve()]
        if writable:
            options += chain(*self.locked.mounts())
        return options

    def _needed_by_door(self, homes: set[Path]) -> set[Path]:
        python = Path(os.path.realpath(sys.executable))
        return _installs_of(python, "", homes) if self.door else set()


def find_sandbox(hidden: Sequence[Path] = (), shown: Sequence[Path] = ()) -> Sandbox | None:
    if bubblewrap := working_bubblewrap([*CONFINED, *(AS_NOBODY if os.geteuid() == 0 else [])]):
        return Sandbox(tuple(bubblewrap), tuple(hidden), tuple(shown))
    return None


def remove_links(scratch: Path) -> None:
    """An agent could plant a link where an adapter will write, or to a file it wants to see."""
    for link in _links_in(scratch):
        link.unlink()


def _links_in(scratch: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(scratch):
        yield from filter(Path.is_symlink, (Path(folder, name) for name in [*folders, *files]))


def _homes() -> set[Path]:
    """HOME, and the account's home too, since ssh uses that whatever HOME says."""
    homes = {Path.home()}
    with suppress(KeyError):
        homes.add(Path(pwd.getpwuid(os.getuid()).pw_dir))
    return {home.resolve() for home in homes} - {Path("/")}


def _showing(paths: Iterable[Path], emptied: set[Path]) -> list[str | Path]:
    """The options that put back, read-only, those of the paths that are in an emptied folder."""
    options: list[str | Path] = []
    last = None
    for path in sorted(paths):
        if emptied.isdisjoint([path, *path.parents]) or last in path.parents:
            continue
        if path.is_symlink():
            options += ["--symlink", path.readlink(), path]
        else:
            options += ["--ro-bind", path, path]
        last = path
    return options


def _needed_by(command: list[str], job: Job, homes: set[Path]) -> set[Path]:
    files = [Path("/etc/resolv.conf"), *(Path.home() / name for name in CHOSEN_VERSIONS)]
    files += [Path(file) for name in CERTIFICATES if (file := job.environment.get(name))]
    programs = _installs_of(Path(command[0]), job.environment.get("PATH", ""), homes)
    return programs.union(*map(_way_to, files))


def _installs_of(program: Path, search_path: str, homes: set[Path]) -> set[Path]:
    """The program's files, and those of every program on the search path."""
    needed: set[Path] = set()
    searched: set[Path] = set()

    def add_program(file: Path) -> None:
        if os.access(file, os.X_OK) and file.is_file():
            needed.update(_way_to(file))
            real = file.resolve()
            # An npm package needs the packages that were installed with it.
            needed.update(folder for folder in real.parents if folder.name == "node_modules")
            needed.update(_way_to(real.parent / "node_modules"))  # For a script that starts one.
            if real.parent.name in PROGRAM_FOLDERS:
                add_folder(real.parent)

    def add_folder(folder: Path) -> None:
        needed.update(_way_to(folder))
        if (real := folder.resolve()) in searched:
            return
        searched.add(real)
        if real.name in PROGRAM_FOLDERS and real.parent not in homes:
            needed.update(step for name in BESIDE_PROGRAMS for step in _way_to(real.parent / name))
        with suppress(OSError), os.scandir(real) as entries:
            for link in filter(os.DirEntry.is_symlink, entries):
                add_program(Path(link))

    for folder in filter(Path.is_absolute, map(Path, search_path.split(os.pathsep))):
        add_folder(folder)
    for file in filter(Path.is_absolute, [program, _interpreter_of(program)]):
        add_program(file)
    return needed


def _interpreter_of(program: Path) -> Path:
    with suppress(OSError, IndexError), program.open("rb") as file:
        if program.is_absolute() and file.read(2) == b"#!":
            return Path(os.fsdecode(file.readline(4096).split()[0]))
    return program


def _way_to(path: Path) -> set[Path]:
    """The links that lead to it, and where it really is. Nothing if it is not there."""
    return {*_links_to(path), path.resolve()} if os.access(path, os.F_OK) else set()


def _links_to(path: Path) -> Iterator[Path]:
    for step in filter(Path.is_symlink, [path, *path.parents]):
        yield (link := step.parent.resolve() / step.name)
        yield from _links_to(link.parent / link.readlink())
