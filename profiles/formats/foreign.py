"""What the llms.py, supi and TauriTavern formats share.

A reader fills in a `Translation`. Saving it keeps the original document on the profile, and a
writer gets that back as an `Origin`, to export whatever is unedited exactly as it came.
"""

import hashlib
import json
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from django.core.exceptions import ValidationError
from jsonschema import Draft202012Validator

from agentsettings.common.autonomy import Effect
from agentsettings.common.validation import parse_json, require_schema
from profiles.access.resolution import resolve_access
from profiles.cleaning import canonical
from profiles.formats.drafts import references_in, save_translated
from profiles.formats.model_choice import MODEL
from profiles.formats.notes import naming
from profiles.formats.reading import Destination, Draft, Outcome
from profiles.formats.sources import SourceFile
from profiles.formats.writing import (
    natives_bound_by,
    own_restrictions,
    settings_in_use,
    shared_rules_left_out,
)
from profiles.models import SETTINGS, Profile
from profiles.policy import decide_native
from profiles.schemas import Schema
from profiles.services.editing import Attachments, has_room_for_original

PRIVATE_KEY = re.compile(
    r"(secret|password|token|key|credentials?|authorization|url|endpoint|connectionRef"
    r"|proxy|headers)$",
    re.I,
)
SKILL_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
DELEGATION = ("allow_as_subagent", "can_delegate")
HANDOFF = ("allow_as_handoff_target", "can_hand_off")
WORLD_INFO = "character_book"
"""Its entries are looked up by a `key`, which is no credential."""
ALWAYS_CARRIED = {"name", "slug", "persona", "instructions", "custom_base_prompt"}

# Parts of the formats' JSON schemas.
FLAG = {"type": "boolean"}
TEXT = {"type": ["string", "null"]}


@dataclass
class Translation:
    """Another system's document, and the settings and notes that were read from it."""

    format_name: str
    document: dict[str, Any]
    values: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    image: bytes | None = None
    original: tuple[str, bytes] | None = None
    fallback: dict[str, Any] | None = None
    """Set if the document is partial: the values that a new profile gets for what it omits."""


@dataclass(frozen=True)
class Origin:
    """The document that a profile was imported from, and its settings' hashes at that time."""

    profile: Profile
    document: dict[str, Any]
    fingerprints: dict[str, str]

    @classmethod
    def of(cls, profile: Profile, format_name: str, schema: Schema) -> "Origin":
        """Empty unless the profile came from this format."""
        match profile.foreign.get(format_name):
            case {"document": dict(document), "fingerprints": dict(fingerprints)}:
                # Someone may have edited the document in a native export.
                if Draft202012Validator(schema).is_valid(document):
                    return cls(profile, without_private(document, []), fingerprints)
        return cls(profile, {}, {})

    def unedited(self, *names: str) -> bool:
        """Whether these settings still have the values that the import gave them."""
        now = _fingerprints_of(self.profile.values(names))
        return now.items() <= self.fingerprints.items()


def could_be(file: SourceFile, schema: Schema) -> bool:
    """Whether it has any key of the schema. A broken file counts, so that its error is reported."""
    document = peek(file)
    return not document or not schema["properties"].keys().isdisjoint(document)


def peek(file: SourceFile) -> dict[str, Any] | None:
    """The file's JSON object, or None if it is broken."""
    with suppress(ValidationError):
        document = parse_json(file.text())
        return document if isinstance(document, dict) else None
    return None


def load(file: SourceFile, schema: Schema) -> dict[str, Any]:
    document: dict[str, Any] = parse_json(file.text())
    require_schema(document, schema)
    return document


def folder_name(file: SourceFile) -> str:
    """The name of the file's folder. For a file at the top of a zip, the zip's name."""
    return re.sub(r"(?i)\.zip$", "", file.location.parent.name)


def slug_of(title: str, name: str, into: Destination, notes: list[str]) -> str:
    if not title.strip():
        raise ValidationError("The profile is named after its folder. Import the whole folder.")
    return into.profile_slugs.claim(title, notes, name=name)


def draft_of(into: Destination, file: SourceFile, found: Translation) -> Draft:
    private: list[str] = []
    found.document = without_private(found.document, private)
    found.notes += naming("Not kept for export, as possible secrets or connections", private)
    save = partial(_save, into, file, found)
    return Draft(found.values["slug"], save, found.notes, references_in(found.values))


def free_natives(profile: Profile) -> list[str]:
    """The native tools that run freely. The other systems have no rules, and no way to ask."""
    access = resolve_access(profile.workspace, profile)
    bound = natives_bound_by(own_restrictions(profile))
    unbound = (native for native in profile.native_tools if native not in bound)
    return [n for n in unbound if decide_native(access, n).effect is Effect.ALLOW]


def left_behind(profile: Profile, carried: Collection[str]) -> Iterator[str]:
    yield from naming("Not exported", settings_in_use(profile, besides={*ALWAYS_CARRIED, *carried}))
    yield from naming("Rules not exported", (rule.name for rule in own_restrictions(profile)))
    yield from shared_rules_left_out(profile)


def natives_left_behind(profile: Profile, exported: Collection[str]) -> Iterator[str]:
    lost = (native for native in profile.native_tools if native not in exported)
    return naming("Native tools not exported", lost)


def json_bytes(document: dict[str, Any]) -> bytes:
    return (json.dumps(document, indent=2, ensure_ascii=False) + "\n").encode()


def _save(into: Destination, file: SourceFile, found: Translation) -> Outcome:
    values, document = dict(found.values), found.document
    existing = into.profile(values["slug"])
    current = existing or Profile()
    earlier = Origin.of(current, found.format_name, {})
    if found.fallback is not None and existing is None:
        values = found.fallback | values
    changes_only_its_keys = found.fallback is not None and existing is not None
    notes = [] if changes_only_its_keys else list(_settle_delegation(values, into))
    fingerprints = _fingerprints_of(values)
    if found.fallback is not None:
        document, fingerprints = earlier.document | document, earlier.fingerprints | fingerprints
        if current.built_in:
            values = current.values(SETTINGS) | values

    # An import re-enables a profile only if an earlier import disabled it, not an admin.
    if values.get("enabled") and not current.enabled and not earlier.unedited("enabled"):
        values["enabled"] = False
        notes.append("It was disabled here, and stays so.")

    original = found.original
    if original and not has_room_for_original(into.actor.workspace, values["slug"], original[1]):
        original = None
        notes.append("There is no room: a workspace keeps 20 MB of cards and presets.")

    kept = {found.format_name: {"document": document, "fingerprints": fingerprints}}
    attachments = Attachments(found.image, foreign=current.foreign | kept, original=original)
    keep_model = _has_own_model(earlier, values)
    status, more = save_translated(into, file, existing, values, attachments, keep_model=keep_model)
    return status, notes + more


def _settle_delegation(values: dict[str, Any], into: Destination) -> Iterator[str]:
    if not into.keep_subagents_callable:
        if any(values.get(name) for name in DELEGATION):
            yield (
                "It is not allowed as a subagent and cannot delegate. "
                "To carry that over, import it with subagents kept callable."
            )
        if any(values.get(name) for name in HANDOFF):
            yield (
                "It neither gives nor takes hand-offs. "
                "To carry that over, import it with subagents kept callable."
            )
        values |= dict.fromkeys([*DELEGATION, *(values.keys() & HANDOFF)], False)
    if values.get("subagent_only"):
        is_callable = values["allow_as_subagent"] or values.get("allow_as_handoff_target", False)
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


def _fingerprints_of(values: Mapping[str, Any]) -> dict[str, str]:
    """Short hashes, which show an edit without storing a second copy of a long prompt."""
    texts = {name: json.dumps(canonical(name, v), sort_keys=True) for name, v in values.items()}
    return {name: hashlib.sha256(text.encode()).hexdigest()[:16] for name, text in texts.items()}


def without_private(value: Any, dropped: list[str]) -> Any:
    """Leaves out what is named like a credential or a connection, and lists it in `dropped`."""
    if isinstance(value, list):
        return [without_private(item, dropped) for item in value]
    if not isinstance(value, dict):
        return value
    private = [key for key, v in value.items() if isinstance(v, str) and PRIVATE_KEY.search(key)]
    dropped += private
    return {
        key: v if key == WORLD_INFO else without_private(v, dropped)
        for key, v in value.items()
        if key not in private
    }
