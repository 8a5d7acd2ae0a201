"""Saving an imported profile, whichever format it came from."""

from collections.abc import Mapping
from typing import Any

from profiles.effective import warnings_for
from profiles.formats.reading import Destination
from profiles.formats.report import Status
from profiles.formats.sources import SourceFile
from profiles.models import Profile
from profiles.services.editing import UNCHANGED, Attachments, profile_create, profile_update
from profiles.services.widening import save_gains


def save_profile(
    into: Destination,
    file: SourceFile,
    values: Mapping[str, Any],
    attachments: Attachments = UNCHANGED,
) -> tuple[Status, list[str]]:
    note = f"Imported from {file.location.name}"
    existing = into.actor.workspace.profiles.filter(slug=values["slug"]).first()
    if existing is None or existing.built_in:
        profile = profile_create(into.actor, values, attachments=attachments, note=note)
        notes = warnings_for(profile, into.catalog)
        if existing:
            role = ", the workspace default" if existing.is_workspace_default else ""
            notes += [f"Replaces the built-in {existing}{role}.", *_widening(existing, profile)]
        return Status.CREATED, notes

    values = {name: value for name, value in values.items() if name != "name"}
    profile = profile_update(into.actor, existing, values, attachments=attachments, note=note)
    if profile.revision == existing.revision:
        return Status.UNCHANGED, []
    changed = [name for name in values if getattr(profile, name) != getattr(existing, name)]
    replaced = ", ".join(changed) or "the avatar or the fields kept for export"
    notes = [f"Replaces {replaced}.", *warnings_for(profile, into.catalog)]
    return Status.UPDATED, notes + _widening(existing, profile)


def _widening(before: Profile, after: Profile) -> list[str]:
    gains = save_gains(before, after)
    return [f"Widens access: {', '.join(gains)}."] if gains else []
