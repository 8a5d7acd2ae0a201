"""Finding what `agentsettings import` uploads, below the paths that were typed."""

import os
import stat
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import click

from agentsettings.common import checkouts
from agentsettings.common.checkouts import CLIENT_FOLDER, TOOLING, Choice, File, matches
from agentsettings.common.skill_files import CREDENTIAL_PATH
from agentsettings.common.zips import BadZip, Zip, checkout_name

# The server tells a file's kind by such a folder, so it must see one that was not typed.
TELLING_FOLDER = (
    r"^((sub)?agents?|chatmodes|commands?|prompts|workflows|rules|instructions|steering|skills"
    r"|memory|opencode|managed-settings\.d)$"
)
LEADS_OUT = "It is a link to a file that is not part of what you are importing."
UP = "../"
"""Starts each label, so that one can be told from other words in a note."""


@dataclass(frozen=True)
class Upload:
    label: str
    """Its path for the server, which starts at the checkout's folder."""
    shown: str
    content: bytes
    executable: bool | None
    owner: str | None = None
    """The label of its folder's main file, if it is in a folder that is imported whole."""


@dataclass
class Found:
    uploads: dict[str, Upload] = field(default_factory=dict)
    passed_over: list[tuple[str, list[str]]] = field(default_factory=list)
    failed: list[tuple[str, str]] = field(default_factory=list)
    losses: dict[str, str] = field(default_factory=dict)
    """By label, a note on what was left out of its folder."""
    links_out: set[Path] = field(default_factory=set)

    def links_on_the_way_to(self, path: Path) -> list[str]:
        links = (each for each in (path, *path.parents) if each in self.links_out)
        return [click.format_filename(f"{link} is a link to {link.resolve()}.") for link in links]


def find(paths: Iterable[Path]) -> Found:
    search = _Search()
    try:
        for path in paths:
            search.add(path)
    except OSError as error:
        raise click.ClickException(f"Cannot read {error.filename}: {error.strerror}") from None
    return search.found


class _Search:
    def __init__(self) -> None:
        self.found = Found()
        self._checkouts: dict[str, Path] = {}
        self._contents: dict[bytes, bytes] = {}
        """So that the copies of a file share their memory."""

    def add(self, path: Path) -> None:
        if path.suffix.lower() == ".zip" and path.is_file():
            if problem := self._add_zip(path):
                self.found.failed.append((click.format_filename(path), problem))
        elif path.is_dir():
            self._add_folder(path)
        else:
            top = self._place_of(path)
            self._take(Choice({top: _file(top, path)}), top, click.format_filename(path))

    def _add_folder(self, path: Path) -> None:
        disk = _Disk(path, self._place_of(path), self.found.links_out)
        in_repository = _is_repository(_checkout_of(_absolute(path)))
        choice = checkouts.choose(disk.top, disk.listing, in_repository=in_repository)
        leading_out = [place for place in choice.files if disk.leads_out(place, choice)]
        for place, cause in (disk.passed_over | dict.fromkeys(leading_out, LEADS_OUT)).items():
            choice.pass_over_later(place, cause)
        zips = [place for place in choice.unrelated if place.lower().endswith(".zip")]
        for place in zips:
            del choice.unrelated[place]
        self._take(choice, disk.top, click.format_filename(path))
        for archive in (disk.paths[place] for place in zips):
            if problem := self._add_zip(archive):
                self.found.passed_over.append((click.format_filename(archive), [problem]))

    def _add_zip(self, path: Path) -> str | None:
        try:
            with closing(Zip(path, click.format_filename(path.name))) as archive:
                choice = archive.choice()
                shown = click.format_filename(path) + archive.within(archive.top)
                name = checkout_name(archive.top)
                self._take(choice, archive.top, shown, self._name_for(name, path))
        except BadZip as error:
            return str(error)
        return None

    def _take(self, choice: Choice, top: str, shown_top: str, renamed: str = "") -> None:
        def label(place: str) -> str:
            return UP + (renamed or top) + place.removeprefix(top)

        def shown(place: str) -> str:
            return (shown_top + place.removeprefix(top)).removeprefix("./")

        uploads = {}
        for place, file in choice.files.items():
            content, owner = file.read(), choice.owners.get(place)
            content = self._contents.setdefault(content, content)
            uploads[label(place)] = Upload(
                label(place), shown(place), content, file.executable, owner and label(owner)
            )
        self.found.uploads |= uploads
        self.found.passed_over += [(shown(place), notes) for place, notes in choice.report(top)]
        self.found.losses |= {label(main): note for main, note in choice.losses().items()}

    def _place_of(self, path: Path) -> str:
        """Its path from its checkout's folder on, which is the same however it was typed."""
        path = _absolute(path)
        root = _checkout_of(path)
        name = self._name_for(click.format_filename(root.name) or "root", root)
        return "/".join([name, *map(click.format_filename, path.relative_to(root).parts)])

    def _name_for(self, wanted: str, checkout: Path) -> str:
        """Two checkouts in one import may have the same name."""
        name, number = wanted, 1
        while self._checkouts.setdefault(name, checkout) != checkout:
            number += 1
            name = f"{wanted} ({number})"
        return name


class _Disk:
    """A folder, seen as a checkout. Collections are often put together from links."""

    def __init__(self, folder: Path, top: str, links_out: set[Path]) -> None:
        self.top, self.paths, self.links_out = top, {top: folder}, links_out
        self.passed_over: dict[str, str] = {}
        self._within = folder.resolve()
        self._linked_folders: set[Path] = set()

    def listing(self, folder: str) -> tuple[list[File], list[str]]:
        files, folders = [], []
        try:
            entries = sorted(self.paths[folder].iterdir())
        except PermissionError:
            self.passed_over[folder] = "You may not read it."
            entries = []
        for path in entries:
            place = f"{folder}/{click.format_filename(path.name)}"
            self.paths[place] = path
            if path.is_symlink() and (cause := self._reason_not_to_follow(path)):
                self.passed_over[place] = cause
            elif path.is_file():
                files.append(_file(place, path))
            elif path.is_dir():
                folders.append(place)
        return files, folders

    def leads_out(self, place: str, choice: Choice) -> bool:
        """A stranger's checkout must not upload `notes.md` if that is a link to `~/.ssh/config`."""
        path = self.paths[place]
        target, owner = path.resolve(), choice.owners.get(place)
        if owner and owner != place:
            homes = [self._within, self.paths[owner].parent.resolve()]
            inside = [target.relative_to(home) for home in homes if target.is_relative_to(home)]
            if not inside or any(matches(TOOLING, part) for part in inside[-1].parts):
                return True
        is_prose = matches(checkouts.PROSE, target.name)
        is_disguised = not owner and target.suffix != path.suffix and not is_prose
        is_disguised |= owner == place and target.suffix != path.suffix
        return is_disguised or matches(CREDENTIAL_PATH, target.name)

    def _reason_not_to_follow(self, link: Path) -> str | None:
        if not link.exists():
            return "It is a link that leads nowhere."
        target = link.resolve()
        if target.is_dir():
            if target in self._linked_folders or link.parent.resolve().is_relative_to(target):
                return "It links to a folder above it, or to one read already."
            self._linked_folders.add(target)
        if not target.is_relative_to(self._within):
            self.links_out.add(link)
        return None


def _file(place: str, path: Path) -> File:
    status = path.stat()
    executable = None if os.name == "nt" else bool(status.st_mode & stat.S_IXUSR)
    return File(place, status.st_size, path.read_bytes, executable)


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100  A link keeps its own name.


def _is_repository(folder: Path) -> bool:
    """A home folder that is kept in git is not the checkout of all that lies below it."""
    git = folder / ".git"
    return (git.is_file() or (git / "HEAD").exists()) and folder != Path.home()


def _checkout_of(path: Path) -> Path:
    """The repository that holds it. With none, the folder above `.claude`, `agents` or the like."""
    folders = [path, *path.parents] if path.is_dir() else list(path.parents)
    if repository := next((each for each in folders if _is_repository(each)), None):
        return repository
    if client := next((each for each in folders[:4] if CLIENT_FOLDER.fullmatch(each.name)), None):
        return client.parent
    telling = [each for each in folders[:2] if matches(TELLING_FOLDER, each.name)]
    return telling[-1].parent if telling else folders[0]
