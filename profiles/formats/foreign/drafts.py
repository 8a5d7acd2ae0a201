"""Saving another system's profile, with what it takes to export it again."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from profiles.formats.foreign.origin import Origin, fingerprints_of, without_private
from profiles.formats.model_choice import MODEL
from profiles.formats.notes import naming
from profiles.formats.profile_drafts import references_in, save_translated
from profiles.formats.reading import Destination, Draft
from profiles.formats.report import Outcome
from profiles.formats.sources import SourceFile
from profiles.models import SETTINGS, Profile
from profiles.services.editing import Attachments

DELEGATION = ("allow_as_subagent", "can_delegate")


@dataclass
class Translation:
    format_name: str
    document: dict[str, Any]
    values: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    image: bytes | None = None
    fallback: dict[str, Any] | None = None
    """For a partial document: what fills its gaps when there is no profile to lay it over."""


def foreign_draft(into: Destination, file: SourceFile, found: Translation) -> Draft:
    private: list[str] = []
    found.document = without_private(found.document, private)
    found.notes += naming("Not kept for export, as possible secrets or connections", private)
    save = partial(_save, into, file, found)
    return Draft(found.values["slug"], save, found.notes, references_in(found.values))


def _save(into: Destination, file: SourceFile, found: Translation) -> Outcome:
    values, document = dict(found.values), found.document
    existing = into.profile(values["slug"])
    current = existing or Profile()
    earlier = Origin.of(current, found.format_name, {})
    if found.fallback is not None and existing is None:
        values = found.fallback | values
    changes_only_its_keys = found.fallback is not None and existing is not None
    notes = [] if changes_only_its_keys else list(_settle_delegation(values, into))
    fingerprints = fingerprints_of(values)
    if found.fallback is not None:
        document, fingerprints = earlier.document | document, earlier.fingerprints | fingerprints
        if current.built_in:
            values = current.values(SETTINGS) | values

    # Only what an import switched off may an import switch on again.
    if values.get("enabled") and not current.enabled and not earlier.unedited("enabled"):
        values["enabled"] = False
        notes.append("It was disabled here, and stays so.")

    kept = {found.format_name: {"document": document, "fingerprints": fingerprints}}
    attachments = Attachments(image=found.image, foreign=current.foreign | kept)
    keep_model = _has_own_model(earlier, values)
    status, more = save_translated(into, file, values, attachments, keep_model=keep_model)
    return status, notes + more


def _settle_delegation(values: dict[str, Any], into: Destination) -> Iterator[str]:
    if not into.keep_subagents_callable:
        if any(values.get(name) for name in DELEGATION):
            yield (
                "It is not allowed as a subagent and cannot delegate. "
                "To carry that over, import it with subagents kept callable."
            )
        values |= dict.fromkeys(DELEGATION, False)
    if values.get("subagent_only"):
        is_callable = values["allow_as_subagent"]
        values.update(subagent_only=is_callable, enabled=is_callable)
        if not is_callable:
            yield "It can be neither launched nor called, so it is disabled."


def _has_own_model(earlier: Origin, values: dict[str, Any]) -> bool:
    """Whether someone chose a model here, which the file's must not replace."""
    if "unmapped_model" not in values:
        return False
    if "unmapped_model" in earlier.fingerprints:
        return not earlier.unedited(*MODEL) and not earlier.profile.unmapped_model
    return bool(values["unmapped_model"] and earlier.profile.fixed_model)
