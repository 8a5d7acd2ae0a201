"""Saving an imported profile, whichever format it came from."""

from collections.abc import Mapping
from typing import Any

from profiles.formats.model_choice import settle_model
from profiles.formats.prompts import take_out_own_parts
from profiles.formats.reading import Destination
from profiles.formats.report import Kind, Outcome, Status
from profiles.formats.sources import SourceFile
from profiles.save_warnings import warnings_for
from profiles.services.editing import Attachments, profile_create, profile_update


def references_in(values: Mapping[str, Any]) -> list[tuple[Kind, str]]:
    skills = [*(values.get("visible_skills") or ()), *values.get("denied_skills", ())]
    preset = (Kind.PRESET, values.get("base_prompt_preset", ""))
    return [preset, *((Kind.SKILL, str(name)) for name in skills)]


def save_translated(
    into: Destination,
    file: SourceFile,
    values: Mapping[str, Any],
    attachments: Attachments,
    *,
    keep_model: bool,
) -> Outcome:
    """For another system's file, which says less than a profile does. An update keeps its name."""
    values, existing = dict(values), into.profile(values["slug"])
    if existing and not existing.built_in:
        values.pop("name", None)
        take_out_own_parts(values, existing)
    note = f"Imported from {file.location.name}"
    return save_profile(into, values, attachments, note=note, keep_model=keep_model)


def save_profile(
    into: Destination,
    values: Mapping[str, Any],
    attachments: Attachments,
    *,
    note: str,
    keep_model: bool,
    becomes_default: bool = False,
) -> Outcome:
    values, existing = dict(values), into.profile(values["slug"])
    notes = [*settle_model(values, existing, keep_own=keep_model, becomes_default=becomes_default)]
    if existing is None or existing.built_in:
        profile = profile_create(into.actor, values, attachments=attachments, note=note)
        notes += warnings_for(profile, into.catalog)
        if existing:
            role = ", the workspace default" if existing.is_workspace_default else ""
            notes.append(f"Replaces the built-in {existing}{role}.")
        return Status.CREATED, notes

    profile = profile_update(into.actor, existing, values, attachments=attachments, note=note)
    if profile.revision == existing.revision:
        return Status.UNCHANGED, notes
    changed = [name for name in values if getattr(profile, name) != getattr(existing, name)]
    replaced = ", ".join(changed) or "the avatar or the fields kept for export"
    notes += [f"Replaces {replaced}.", *warnings_for(profile, into.catalog)]
    return Status.UPDATED, notes
