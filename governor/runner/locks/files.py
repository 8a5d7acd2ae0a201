"""Finding the files that rules deny. A sandbox covers real paths, so only those that exist."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, takewhile
from pathlib import Path

from profiles.policy.locks import Denial, Locks
from profiles.policy.rules.checks import WILDCARD, matcher
from profiles.policy.rules.paths import PathPattern, Paths, Place, Root, path_pattern

MOST_ENTRIES = 500_000
# Bubblewrap takes 9,000 arguments, and each path needs several.
MOST_LOCKED = 500
# Git's own, and other people's packages, whose test keys and certificates are no secrets of ours.
NOT_SEARCHED = {".git", "node_modules", "site-packages", "__pycache__"}
# A project's tests must be able to open their made-up keys, unless an admin says otherwise.
FIXTURES = {"__fixtures__", "__tests__", "fixtures", "spec", "test", "testdata", "tests", "vendor"}

Mount = tuple[str, ...]
"""Bubblewrap's options for one mount, ending in the place where it goes."""


class TooMany(Exception):
    pass


@dataclass(frozen=True)
class LockedFiles:
    """Real paths. A folder stands for all that is in it."""

    checkout: Path = Path("/")
    unreadable: tuple[Path, ...] = ()
    """They cannot be written either."""
    unwritable: tuple[Path, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.unreadable or self.unwritable)

    def inside(self, paths: Iterable[Path]) -> list[Path]:
        return [path for path in paths if path.is_relative_to(self.checkout)]

    def outside(self, paths: Iterable[Path]) -> list[Path]:
        return [path for path in paths if not path.is_relative_to(self.checkout)]

    def mounts(self) -> list[Mount]:
        """For the paths in the checkout, once that is mounted."""
        unreadable, unwritable = self.inside(self.unreadable), self.inside(self.unwritable)
        pins = pinning([*unreadable, *unwritable], self.checkout)
        return [*pins, *read_only(unwritable), *map(covering, unreadable)]


def covering(path: Path) -> Mount:
    """Bubblewrap allows no devices in such a mount, so opening a file fails."""
    if path.is_dir():
        return ("--tmpfs", str(path), "--remount-ro", str(path))
    return ("--ro-bind", os.devnull, str(path))


def read_only(paths: Iterable[Path]) -> list[Mount]:
    return [("--ro-bind", str(path), str(path)) for path in paths]


def pinning(paths: Iterable[Path], within: Path) -> list[Mount]:
    """Keeps the folders on the way to the paths from being renamed, and so replaced.

    A folder cannot be renamed while something is mounted on it, even under another mount. With
    `within` mounted over them again, files can still be renamed from one folder into another.
    """
    pins = sorted({folder for path in paths for folder in path.parents} - {within, *within.parents})
    return [("--bind", str(folder), str(folder)) for folder in [*pins, within] if pins]


def find_locked(
    locks: Locks, checkout: Path, home: Path, *, on_runner: bool, in_checkout: bool = True
) -> LockedFiles:
    """Raises `TooMany`. A pattern that could match anywhere is looked for only in the checkout."""
    disk = _Disk(checkout.resolve(), home.resolve())

    def find(denials: list[Denial]) -> list[Path]:
        searches = (_Search(each, disk).found(on_runner, in_checkout) for each in denials)
        return _outermost(chain.from_iterable(searches))

    unreadable = find(locks["unreadable"])
    unwritable = find([each for each in locks["unwritable"] if each not in locks["unreadable"]])
    unwritable = [path for path in unwritable if not is_within(path, unreadable)]
    if len(unreadable) + len(unwritable) > MOST_LOCKED:
        raise TooMany(f"Rules deny more than {MOST_LOCKED} separate files here.")
    return LockedFiles(disk.checkout, tuple(unreadable), tuple(unwritable))


def is_within(path: Path, folders: Iterable[Path]) -> bool:
    return not {path, *path.parents}.isdisjoint(folders)


class _Disk:
    """Each folder is read once, however many rules look in it."""

    def __init__(self, checkout: Path, home: Path) -> None:
        self.checkout, self.home = checkout, home
        self._listings: dict[str, list[tuple[str, bool]]] = {}
        self._room = MOST_ENTRIES

    def listing(self, folder: str) -> list[tuple[str, bool]]:
        """Each name, and whether it is a folder. Links are not followed."""
        if folder not in self._listings:
            try:
                with os.scandir(folder) as entries:
                    self._listings[folder] = [self._counted(entry) for entry in entries]
            except OSError:
                self._listings[folder] = []
        return self._listings[folder]

    def _counted(self, entry: os.DirEntry[str]) -> tuple[str, bool]:
        self._room -= 1
        if self._room < 0:
            raise TooMany(f"There are more than {MOST_ENTRIES:,} files to look through.")
        return entry.name, entry.is_dir(follow_symlinks=False)


class _Search:
    def __init__(self, denial: Denial, disk: _Disk) -> None:
        self.disk, self.is_starter = disk, denial["is_starter"]
        self.denied, self.excused = Paths(denial["patterns"]), Paths(denial["exceptions"])
        patterns = [path_pattern(text) for text in denial["patterns"]]
        self.wanted = [pattern for pattern in patterns if not pattern.is_exception]
        self.spared = [pattern for pattern in patterns if pattern.is_exception]
        self.spared += map(path_pattern, denial["exceptions"])
        # Judging a path is slow, so it is only done at or below a name that a pattern ends in.
        last_names = (_last_name(pattern) for pattern in self.wanted)
        self.is_suspect = matcher(*(name.casefold() for name in last_names))

    def found(self, on_runner: bool, in_checkout: bool) -> Iterator[Path]:
        checkout, home = self.disk.checkout, self.disk.home
        starts = {start for pattern in self.wanted for start in self._starts_of(pattern)}
        starts = {start for start in starts if in_checkout or not start.is_relative_to(checkout)}
        if self.is_starter:
            # Ssh, git, npm and the CLI must be able to open the logins that they keep in the home.
            # A runner hides its home anyway, but for what its operator shows.
            works_in_home = home.is_relative_to(checkout)
            starts = {
                start
                for start in starts
                if (start.is_relative_to(checkout) and not works_in_home)
                or (on_runner and not start.is_relative_to(home))
            }
        for start in filter(os.path.exists, starts):
            is_suspect = any(self.is_suspect(name.casefold()) for name in start.parts)
            for path in map(Path, self._visit(str(start), start.is_dir(), is_suspect)[0]):
                real = Path(os.path.realpath(path))
                if os.access(real, os.F_OK) and (real == path or self._may_follow(path, real)):
                    yield real

    def _may_follow(self, link: Path, target: Path) -> bool:
        """A repository's link must not get a system file covered, or a whole folder."""
        checkout, home = self.disk.checkout, self.disk.home
        if link.is_relative_to(checkout):
            return target.is_file() and is_within(target, [checkout, home])
        return not checkout.is_relative_to(target)

    def _visit(self, path: str, is_folder: bool, is_suspect: bool) -> tuple[list[str], bool]:
        """The denied paths at or below this one, and whether that is all of it."""
        is_denied = is_suspect and self._denies(path + "/" * is_folder)
        if not is_folder:
            return ([path], True) if is_denied else ([], False)
        listing = None if self._skips(path) else self.disk.listing(path)
        if listing is None or (("pyvenv.cfg", False) in listing and not self._is_checkout(path)):
            # A virtual environment is often called .env.
            is_denied = is_denied and not self.is_starter
            return ([path], True) if is_denied else ([], False)
        if is_denied and not any(self._may_spare(each, Path(path)) for each in self.spared):
            return [path], True
        found, is_whole = [], is_denied
        for name, is_inner_folder in listing:
            is_inner_suspect = is_suspect or bool(self.is_suspect(name.casefold()))
            if is_inner_folder or is_inner_suspect:
                inner = f"{path.rstrip('/')}/{name}"
                paths, is_all = self._visit(inner, is_inner_folder, is_inner_suspect)
                found += paths
                is_whole = is_whole and is_all
        return ([path], True) if is_whole else (found, False)

    def _skips(self, folder: str) -> bool:
        name = folder.rpartition("/")[2]
        is_skipped = name in NOT_SEARCHED or (self.is_starter and name in FIXTURES)
        return is_skipped and not self._is_checkout(folder)

    def _is_checkout(self, folder: str) -> bool:
        return folder == str(self.disk.checkout)

    def _denies(self, path: str) -> bool:
        place = Place(path, str(self.disk.home), str(self.disk.checkout))
        # For the hook, a folder also fits if it only holds something that is denied.
        if not any(pattern.loosely(place) for pattern in self.wanted):
            return False
        # Whatever is denied in it, the agent must have the checkout itself, and git its folder.
        if (self.disk.checkout / ".git").is_relative_to(path):
            return False
        return bool(self.denied.fits(place)) and not self.excused.sure_of(place)

    def _may_spare(self, exception: PathPattern, folder: Path) -> bool:
        starts = self._starts_of(exception)
        is_near = any(s.is_relative_to(folder) or folder.is_relative_to(s) for s in starts)
        return is_near or exception.root is Root.ANYWHERE

    def _starts_of(self, pattern: PathPattern) -> list[Path]:
        """The deepest places that hold all its matches."""
        if pattern.root is Root.ANYWHERE:
            return [self.disk.checkout]
        fixed = list(takewhile(lambda name: not WILDCARD.search(name), pattern.names))
        if pattern.root is Root.CHECKOUT:
            # As for the hook, /etc/shadow may mean the machine's.
            roots = [self.disk.checkout, Path("/")] if fixed else [self.disk.checkout]
        else:
            roots = [self.disk.home if pattern.root is Root.HOME else Path("/")]
        return [root.joinpath(*fixed) for root in roots]


def _last_name(pattern: PathPattern) -> str:
    named = [name for name in pattern.names if name.strip("*")]
    return named[-1] if named and "\\" not in named[-1] else "*"


def _outermost(paths: Iterable[Path]) -> list[Path]:
    found = set(paths)
    return sorted(path for path in found if found.isdisjoint(path.parents))
