"""The types that every format's reader uses.

A `Format` reads a `Source` into `Draft`s. Each is saved to the `Destination` and reported as an
`Item`. `importing.FORMATS` lists the formats.
"""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import PurePosixPath

from django.core.exceptions import ValidationError

from agentsettings.common.checkouts import NOT_A_TOP_SKILLS
from agentsettings.common.text import SLUG_LENGTH, derive_slug
from agentsettings.workspaces.access import Actor
from capabilities.mcps.selectors import servers_of
from capabilities.skills.services import skills_of
from profiles.catalog import Catalog
from profiles.formats.notes import Cosmetic
from profiles.formats.sources import SourceFile
from profiles.models import Profile

NAME_LENGTH = 100
NAMED_AS = "Its internal name is"
SPELT_OUT = str.maketrans({"#": " sharp ", "+": " plus "})
PUNCTUATION = re.compile(r"""[\s()\[\],.:/'"!?_-]+""")


class Kind(StrEnum):
    PROFILE = "profile"
    SKILL = "skill"
    MCP = "mcp"
    PRESET = "preset"
    MODEL = "model"
    RULE = "rule"
    TEAM = "team"
    WORKSPACE = "workspace"
    PROJECT = "project"
    SCRIPT = "script"
    OVERLAY = "overlay"
    CASE = "case"
    CAP = "cap"
    WORKFLOW = "workflow"
    SCHEDULE = "schedule"
    AUTOMATION = "automation"
    EVALUATION = "evaluation"
    CHANNEL = "channel"


class Status(StrEnum):
    CREATED = "created"
    UPDATED = "updated"
    UNCHANGED = "unchanged"
    SKIPPED = "skipped"
    FAILED = "failed"

    @property
    def writes(self) -> bool:
        return self in {Status.CREATED, Status.UPDATED}


Outcome = tuple[Status, list[str]]
"""What saving did, and notes on it."""


@dataclass(frozen=True)
class Item:
    """One line of an import's report."""

    path: str
    kind: Kind
    name: str
    status: Status
    notes: list[str] = field(default_factory=list)
    gains_digest: str = field(default="", compare=False)
    """Set if the item widens access. A page sends it back to confirm exactly those gains."""

    @property
    def losses(self) -> list[str]:
        """The notes on something that arrived, which say how it differs from its file."""
        if self.status in {Status.SKIPPED, Status.FAILED}:
            return []
        return [note for note in self.notes if not isinstance(note, Cosmetic)]


class Skipped(Exception):
    """The file holds nothing to import. That is reported, but not as a failure.

    Its arguments are the notes. A report groups files by the first, so details go in the second.
    """


class Slugs:
    """Gives imported things their slugs, such that two different names never share one."""

    def __init__(self, names_by_slug: Iterable[tuple[str, str]], *, fallback: str) -> None:
        self.names, self.fallback = dict(names_by_slug), fallback

    def claim(self, title: str, notes: list[str], *, name: str | None = None) -> str:
        """The slug for a file's `title`. `name` is what it will be shown as, if that differs."""
        name = (name or title)[:NAME_LENGTH]
        wanted = derive_slug(title.translate(SPELT_OUT), fallback=self.fallback)
        if _slug_loses_nothing(title):
            slug = wanted
        else:
            slug = self._namesake(title, name) or derive_slug(
                wanted, fallback=self.fallback, taken=self.names.__contains__
            )
        self.names.setdefault(slug, name)
        if slug != title:
            notes.append(Cosmetic(f"{NAMED_AS} “{slug}”."))
        return slug

    def _namesake(self, title: str, name: str) -> str | None:
        """The slug that an earlier import gave to this same name, if there was one."""
        spellings = (title, title.translate(SPELT_OUT))
        stems = tuple(derive_slug(s, fallback=self.fallback)[: SLUG_LENGTH - 8] for s in spellings)
        related = (slug for slug in self.names if slug.startswith(stems))
        return next((slug for slug in related if _folded(self.names[slug]) == _folded(name)), None)


@dataclass
class Destination:
    """The workspace that is imported into, and what one import looks up only once."""

    actor: Actor
    keep_subagents_callable: bool = False
    """Whether what was a subagent in its own system may be called as one here."""
    arriving: set[Kind] = field(default_factory=set)
    """The kinds of thing that this import brings."""
    projects_awaiting: defaultdict[str, list[str]] = field(
        default_factory=lambda: defaultdict(list)
    )
    """By the slug of a profile that is not here yet, the projects whose files name it."""
    files: dict[str, SourceFile] = field(default_factory=dict)
    """Every file of this import, by `normal_path`."""
    servers: dict[str, str] = field(default_factory=dict)
    """The servers that this import brings: each one's name here, by its title in its file."""
    used: set[str] = field(default_factory=set)
    """The paths of the files that were read as part of another."""
    namesakes: dict[tuple[Kind, str], list[str]] = field(default_factory=dict)
    """By a name that several files define, the slugs that all but the first were given."""
    instruction_texts: dict[str, SourceFile] = field(default_factory=dict)
    """The first instruction file to have each text."""

    @cached_property
    def folders(self) -> set[PurePosixPath]:
        return {folder for file in self.files.values() for folder in file.location.parents}

    def file_named_by(self, naming: SourceFile, relative: str) -> SourceFile | None:
        """The file of this import that another refers to. It is then not reported as unread."""
        found = self.files.get(normal_path(naming.location.parent / relative))
        if found:
            self.used.add(found.path)
        return found

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.actor.workspace)

    @cached_property
    def profile_slugs(self) -> Slugs:
        profiles = self.actor.workspace.profiles
        return Slugs(profiles.values_list("slug", "name"), fallback="profile")

    @cached_property
    def skill_names(self) -> Slugs:
        skills = skills_of(self.actor.workspace)
        return Slugs(skills.values_list("name", "label"), fallback="skill")

    @cached_property
    def server_names(self) -> Slugs:
        servers = servers_of(self.actor.workspace)
        return Slugs(servers.values_list("name", "label"), fallback="server")

    def profile(self, slug: str) -> Profile | None:
        found = self.actor.workspace.profiles.filter(slug=slug)
        # Most are new, and a query for all of a profile's columns is slow to build.
        return found.first() if found.exists() else None


@dataclass(frozen=True)
class Source:
    file: SourceFile
    companions: list[SourceFile] = field(default_factory=list)
    """The rest of its folder, for a format that owns one."""

    def companions_by_path(self) -> dict[str, SourceFile]:
        """By path within the folder. Accents are composed again, since macOS splits them."""
        folder = self.file.location.parent
        return {
            unicodedata.normalize("NFC", str(file.location.relative_to(folder))): file
            for file in self.companions
        }


@dataclass(frozen=True)
class Draft:
    """One thing found in a source. It is saved, or fails, independently of the others."""

    name: str
    save: Callable[[], Outcome]
    notes: list[str] = field(default_factory=list)
    refers_to: list[tuple[Kind, str]] = field(default_factory=list)
    """What `save` looks up by name. A dry run first saves those that this import brings."""
    kind: Kind | None = None
    """If it is not its format's."""
    renamed: Callable[[str, str], "Draft"] | None = None
    """The same under another slug, with a word added to its label. For when its name is taken."""


@dataclass(frozen=True)
class Unread:
    """Something in a source that cannot be imported, and is only reported."""

    kind: Kind
    name: str
    cause: Skipped | ValidationError


@dataclass(frozen=True)
class Format:
    kind: Kind
    recognises: Callable[[SourceFile], bool]
    """A quick look, which never raises. `read` may still raise `Skipped`."""
    read: Callable[[Source, Destination], Iterable[Draft | Unread]]
    owns_folder: bool = False
    """Whether the files beside and below a recognised one belong to it."""
    only_beside: tuple[str, ...] = ()
    """For a file name that other programs use too: it owns the folder only beside one of these."""
    shares: bool = False
    """Whether later formats see its files too. For a file that holds several kinds of thing."""


def claim(
    files: list[SourceFile],
    recognises: Callable[[SourceFile], bool],
    *,
    owns_folder: bool,
    only_beside: tuple[str, ...] = (),
    shares: bool = False,
) -> tuple[list[Source], list[SourceFile]]:
    """Splits the files into a format's sources and the rest.

    If the format owns folders, every other file joins the source in its nearest parent folder.
    """
    sources: list[Source] = []
    others: list[SourceFile] = []
    left: list[SourceFile] = []
    for file in files:
        if recognises(file):
            sources.append(Source(file))
        else:
            others.append(file)
    owners = {source.file.location.parent: source for source in sources if owns_folder}
    if only_beside:
        proven = {f.location.parent for f in others if f.location.name in only_beside}
        owners = {folder: source for folder, source in owners.items() if folder in proven}
    for file in others:
        owner = next((owners[folder] for folder in file.location.parents if folder in owners), None)
        (owner.companions if owner and not _is_the_checkouts(file, owner) else left).append(file)
    return sources, files if shares else left


def _is_the_checkouts(file: SourceFile, owner: Source) -> bool:
    is_at_top = len(owner.file.place.parts) <= 2
    entry = file.location.parts[len(owner.file.location.parts) - 1]
    return is_at_top and bool(NOT_A_TOP_SKILLS.fullmatch(entry))


def normal_path(location: PurePosixPath) -> str:
    return posixpath.normpath(location)


def labelled(title: str, folder: str) -> str:
    """What a `Draft.renamed` is shown as."""
    return f"{title[: NAME_LENGTH - 27]} ({folder[:24]})" if folder else title


def replaced(changed: Iterable[str]) -> Outcome:
    """The outcome of saving over something that exists, given the fields that changed."""
    names = ", ".join(changed)
    return (Status.UPDATED, [Cosmetic(f"Replaces {names}.")]) if names else (Status.UNCHANGED, [])


def _slug_loses_nothing(title: str) -> bool:
    return len(title) <= SLUG_LENGTH and bool(re.fullmatch(r"[a-z0-9]+", _folded(title)))


def _folded(name: str) -> str:
    return PUNCTUATION.sub("", unicodedata.normalize("NFKC", name).casefold())
