"""Importing files. Each one succeeds or fails alone."""

from collections.abc import Iterable, Iterator

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction

from agentsettings.errors import Refusal, explain
from agentsettings.validation import UNSTORABLE
from agentsettings.workspaces.access import Actor, Right
from profiles.catalog import Catalog
from profiles.effective import warnings_for
from profiles.formats import claude_agent
from profiles.formats.report import Item, Kind, Status
from profiles.formats.sources import SourceFile, unzip
from profiles.services.editing import profile_create, profile_update
from profiles.services.widening import save_gains


def import_files(actor: Actor, files: Iterable[SourceFile], *, dry_run: bool) -> list[Item]:
    """A dry run does the real work and rolls it back, so its report is the real one."""
    actor.require(Right.MANAGE)
    batch = _Batch(actor, dry_run)
    labelled = (SourceFile(UNSTORABLE.sub("?", file.path), file.content) for file in files)
    return [item for file in labelled for item in batch.take(file)]


class _Batch:
    def __init__(self, actor: Actor, dry_run: bool) -> None:
        self.actor = actor
        self.dry_run = dry_run
        self.catalog = Catalog(actor.workspace)
        self.room_to_unzip = settings.UPLOAD_MAX_SIZE
        self.path_of_slug: dict[str, str] = {}

    def take(self, file: SourceFile, *, is_zipped: bool = False) -> Iterator[Item]:
        if file.is_litter:
            return
        try:
            if file.suffix == ".zip" and not is_zipped:
                members = unzip(file, room=self.room_to_unzip)
                self.room_to_unzip -= sum(len(member.content) for member in members)
                for member in members:
                    yield from self.take(member, is_zipped=True)
            else:
                yield self._import(file)
        except (ValidationError, Refusal) as error:
            yield Item(file.path, Kind.PROFILE, file.location.stem, Status.FAILED, [explain(error)])

    def _import(self, file: SourceFile) -> Item:
        def skipped(reason: str) -> Item:
            return Item(file.path, Kind.PROFILE, file.location.stem, Status.SKIPPED, [reason])

        if file.suffix != ".md" or file.location.name.lower() == "skill.md":
            return skipped("Not a Claude Code subagent file.")
        parsed = claude_agent.parse(file, self.catalog)
        if parsed is None:
            return skipped("No front matter with a name or description, so not a subagent file.")
        slug = parsed.values["slug"]
        if slug in self.path_of_slug:
            return skipped(f"{self.path_of_slug[slug]} already defines “{slug}”.")

        with transaction.atomic():
            status, notes = self._save(parsed, f"Imported from {file.location.name}")
            transaction.set_rollback(self.dry_run)
        self.path_of_slug[slug] = file.path
        return Item(file.path, Kind.PROFILE, slug, status, [*parsed.notes, *notes])

    def _save(self, parsed: claude_agent.ParsedProfile, note: str) -> tuple[Status, list[str]]:
        existing = self.actor.workspace.profiles.filter(slug=parsed.values["slug"]).first()
        if existing is None:
            profile = profile_create(self.actor, parsed.values, note=note)
            return Status.CREATED, warnings_for(profile, self.catalog)

        values = {name: value for name, value in parsed.values.items() if name != "name"}
        profile = profile_update(self.actor, existing, values, note=note)
        if profile.revision == existing.revision:
            return Status.UNCHANGED, []
        changed = [name for name in values if getattr(profile, name) != getattr(existing, name)]
        notes = [f"Replaces {', '.join(changed)}.", *warnings_for(profile, self.catalog)]
        if gains := save_gains(existing, profile):
            notes.append(f"Widens access: {', '.join(gains)}.")
        return Status.UPDATED, notes
