"""Importing files: unpack them, give each to its format, then save what they hold one by one.

One thing that fails does not stop the others.
"""

import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TypeVar

from django.core.cache import cache
from django.core.exceptions import ValidationError
from django.db import transaction

from agentsettings.common.checkouts import A_COPY, UNRELATED
from agentsettings.common.errors import Refusal, explain
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.pacing import giving_way
from profiles.access.asking import WidensAccess
from profiles.access.changes import noticing
from profiles.formats import copies, instructions, llms, rules, supi
from profiles.formats.agents import files as agents
from profiles.formats.claude import settings, skills
from profiles.formats.mcp import files as mcp_files
from profiles.formats.native import workspace as native
from profiles.formats.notes import Cosmetic, mentioning
from profiles.formats.reading import (
    NAMED_AS,
    Destination,
    Draft,
    Format,
    Item,
    Kind,
    Skipped,
    Source,
    Status,
    Unread,
    claim,
    normal_path,
)
from profiles.formats.sources import SourceFile
from profiles.formats.tauritavern import reader as tauritavern
from profiles.formats.unpacking import unpack

SECONDS_BETWEEN_REPORTS = 0.2
PROGRESS_KEPT_SECONDS = 60

T = TypeVar("T")

# The first to recognise a file gets it, so formats that own folders belong at the front.
# Servers precede profiles, which may grant their tools. Rules follow the profiles they name.
FORMATS = [
    *native.FORMATS,
    skills.FORMAT,
    supi.FORMAT,
    llms.FORMAT,
    tauritavern.FORMAT,
    instructions.FORMAT,
    mcp_files.FORMAT,
    settings.FORMAT,
    *agents.FORMATS,
    rules.FORMAT,
]

A_VERSION = "A version, for another client or language, of something else in this import."
NOT_IMPORTED = (Skipped, ValidationError, Refusal)


@dataclass(frozen=True)
class Progress:
    done: int = 0
    total: int = 0
    """The number of files, or 0 when no import is under way."""


def import_files(
    actor: Actor, files: Iterable[SourceFile], *, dry_run: bool, keep_callable: bool = False
) -> list[Item]:
    """A dry run does the real work and rolls it back, so its report is the real one."""
    actor.require(Right.MANAGE)
    batch = _Batch(Destination(actor.unasked() if dry_run else actor, keep_callable), dry_run)
    unpacked = unpack(files)
    unclaimed, items = sorted(unpacked.files, key=copies.precedence), list[Item]()
    batch.destination.files = {normal_path(file.location): file for file in unclaimed}
    work: list[tuple[Format, Source]] = []
    for format_ in FORMATS:
        sources, unclaimed = claim(
            unclaimed,
            format_.recognises,
            owns_folder=format_.owns_folder,
            only_beside=format_.only_beside,
            shares=format_.shares,
        )
        work += [(format_, source) for source in sources]
    batch.destination.arriving = {format_.kind for format_, _ in work}
    # Left to the garbage collector, its clean-up could run inside another query, and deadlock.
    with closing(with_progress(actor, work)) as steps:
        items += giving_way(item for each in steps for item in batch.take(*each))
    # A file that several formats read is skipped only if none of them found anything.
    reported = {item.path for item in items} | batch.destination.used
    items += [item for path, item in batch.empty.items() if path not in reported]
    reported |= batch.empty.keys()
    unknown = Skipped(UNRELATED)
    unread = (file for file in unclaimed if file.path not in reported)
    items += [_not_imported(file, Kind.PROFILE, file.location.stem, unknown) for file in unread]
    for item in items:
        if item.path in unpacked.losses and item.status not in {Status.SKIPPED, Status.FAILED}:
            item.notes.append(unpacked.losses[item.path])
    return items + unpacked.items


def progress_of(actor: Actor) -> Progress:
    """How far the actor's import has got. One request imports, while others poll this."""
    return Progress(*cache.get(_progress_key(actor), ()))


def with_progress(actor: Actor, work: list[T]) -> Generator[T, None, None]:
    reported_at = time.monotonic()
    try:
        for done, each in enumerate(work):
            if time.monotonic() - reported_at >= SECONDS_BETWEEN_REPORTS:
                cache.set(_progress_key(actor), (done, len(work)), PROGRESS_KEPT_SECONDS)
                reported_at = time.monotonic()
            yield each
    finally:
        cache.delete(_progress_key(actor))


class _Clash(ValidationError):
    """An earlier file of this import defines the same name differently."""


class _Batch:
    """Saves the drafts of one import, each in its own transaction."""

    def __init__(self, destination: Destination, dry_run: bool) -> None:
        self.destination = destination
        self.dry_run = dry_run
        self.saved: dict[tuple[Kind, str], tuple[SourceFile, Draft]] = {}
        self.empty: dict[str, Item] = {}
        """By path, the files in which a format found nothing."""
        self.has_written = False
        self.inherited_from: list[tuple[Kind, str]] = []
        """The workspace's autonomy and its default profile, which later profiles inherit from."""

    def take(self, format_: Format, source: Source) -> Iterator[Item]:
        file, kind = source.file, format_.kind
        try:
            drafts = list(format_.read(source, self.destination))
        except Skipped as cause:
            self.empty[file.path] = _not_imported(file, kind, file.location.stem, cause)
            return
        except NOT_IMPORTED as error:
            yield _not_imported(file, kind, file.location.stem, error)
            return
        for draft in drafts:
            if isinstance(draft, Unread):
                yield _not_imported(file, draft.kind, draft.name, draft.cause)
                continue
            kind = draft.kind or format_.kind
            try:
                yield self._save_under_a_free_name(file, kind, draft)
            except NOT_IMPORTED as error:
                yield _not_imported(file, kind, draft.name, error)
            except WidensAccess as question:
                if not self.has_written:
                    raise
                # A confirmation dialog would hide that earlier items are already saved.
                unseen = f"{question} The preview did not say so. Choose the files again."
                yield Item(file.path, kind, draft.name, Status.FAILED, [unseen])

    def _save_under_a_free_name(self, file: SourceFile, kind: Kind, draft: Draft) -> Item:
        """Two folders, such as two plugins, may each have their own thing of one name."""
        if draft.renamed is None:
            return self._save(file, kind, draft)
        into, (slug, folder) = self.destination, copies.name_apart(file, draft.name)
        namesakes = into.namesakes.setdefault((kind, draft.name), [])
        known = into.skill_names if kind is Kind.SKILL else into.profile_slugs
        if slug not in known.names:  # Otherwise an earlier import has set it apart.
            for rival in [draft, *(draft.renamed(each, folder) for each in namesakes)]:
                try:
                    return self._save(file, kind, rival)
                except _Clash:
                    if self.saved[kind, rival.name][0].location.parent == file.location.parent:
                        raise
        item = self._save(file, kind, draft.renamed(slug, folder))
        namesakes.append(slug)
        note = f"Another folder has its own “{draft.name}”, so this one is “{slug}”."
        rest = (each for each in item.notes if not each.startswith(NAMED_AS))
        return replace(item, notes=[Cosmetic(note), *rest])

    def _save(self, file: SourceFile, kind: Kind, draft: Draft) -> Item:
        actor, earlier = self.destination.actor, self.saved.get((kind, draft.name))
        with transaction.atomic():
            if self.dry_run:
                self._save_again(
                    [*self.inherited_from, *draft.refers_to, (kind, draft.name)], set()
                )
            with writing(actor, Right.MANAGE), noticing(actor) as widening:
                status, notes = draft.save()
                if earlier:  # A duplicate. Saving showed whether it differs; raising undoes it.
                    raise _defined_twice(earlier[0], file, draft.name, differs=status.writes)
            if self.dry_run and status.writes and self._is_inherited_from(kind, draft):
                self.inherited_from.append((kind, draft.name))
            transaction.set_rollback(self.dry_run)
        # Only earlier drafts are redone, or a profile and its own skill would wait for each other.
        needs = [reference for reference in draft.refers_to if reference in self.saved]
        self.saved[kind, draft.name] = file, replace(draft, refers_to=needs)
        self.has_written |= status.writes
        notes = [*draft.notes, *notes, *mentioning("Widens access", widening.gains)]
        return Item(file.path, kind, draft.name, status, notes, widening.digest)

    def _is_inherited_from(self, kind: Kind, draft: Draft) -> bool:
        default = self.destination.actor.workspace.profiles.filter(is_workspace_default=True)
        is_default = kind is Kind.PROFILE and default.filter(slug=draft.name).exists()
        return is_default or kind is Kind.WORKSPACE

    def _save_again(self, references: list[tuple[Kind, str]], done: set[tuple[Kind, str]]) -> None:
        """Redoes the earlier drafts that the next one depends on.

        A dry run has rolled each back at once, so as not to hold the workspace's lock for long.
        """
        for reference in references:
            if reference in self.saved and reference not in done:
                done.add(reference)
                _, draft = self.saved[reference]
                self._save_again(draft.refers_to, done)
                draft.save()


def _progress_key(actor: Actor) -> str:
    return f"import-progress:{actor.workspace.pk}:{actor.user.pk}"


def _defined_twice(first: SourceFile, second: SourceFile, name: str, *, differs: bool) -> Exception:
    defined = f"{first.path} already defines “{name}”"
    if differs and copies.are_versions(first, second):
        return Skipped(A_VERSION, f"{defined}, with some differences.")
    if differs:
        return _Clash(f"{defined} differently. Rename one, or import only one.")
    return Skipped(A_COPY, f"{defined} in the same way.")


def _not_imported(
    file: SourceFile, kind: Kind, name: str, cause: Skipped | ValidationError | Refusal
) -> Item:
    if isinstance(cause, Skipped):
        return Item(file.path, kind, name, Status.SKIPPED, list(cause.args))
    return Item(file.path, kind, name, Status.FAILED, [explain(cause)])
