"""Saving an imported profile, whichever format it came from."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from profiles.effective import warnings_for
from profiles.formats.reading import Destination, Draft
from profiles.formats.report import Status
from profiles.formats.sources import SourceFile
from profiles.services.editing import profile_create, profile_update
from profiles.services.widening import save_gains


def profile_draft(
    into: Destination, file: SourceFile, values: Mapping[str, Any], notes: list[str]
) -> Draft:
    save = partial(_save, into, values, f"Imported from {file.location.name}")
    return Draft(values["slug"], save, notes)


def _save(into: Destination, values: Mapping[str, Any], note: str) -> tuple[Status, list[str]]:
    existing = into.actor.workspace.profiles.filter(slug=values["slug"], built_in=False).first()
    if existing is None:
        profile = profile_create(into.actor, values, note=note)
        return Status.CREATED, warnings_for(profile, into.catalog)

    values = {name: value for name, value in values.items() if name != "name"}
    profile = profile_update(into.actor, existing, values, note=note)
    if profile.revision == existing.revision:
        return Status.UNCHANGED, []
    changed = [name for name in values if getattr(profile, name) != getattr(existing, name)]
    notes = [f"Replaces {', '.join(changed)}.", *warnings_for(profile, into.catalog)]
    if gains := save_gains(existing, profile):
        notes.append(f"Widens access: {', '.join(gains)}.")
    return Status.UPDATED, notes
