from collections.abc import Iterator
from typing import Any

from django.core.exceptions import ValidationError

from profiles.choices import BasePrompt
from profiles.formats.foreign import reading
from profiles.formats.foreign.drafts import Translation, foreign_draft
from profiles.formats.model_choice import AUTO, model_values
from profiles.formats.notes import fitted, naming
from profiles.formats.reading import Destination, Draft, Format, Source
from profiles.formats.report import Kind
from profiles.formats.sources import SourceFile
from profiles.formats.supi import manifest
from profiles.policy import grants


def recognises(file: SourceFile) -> bool:
    if file.location.name.lower() != "profile.json":
        return False
    document = reading.peek(file)
    return not document or not manifest.PROPERTIES.keys().isdisjoint(document)


def read(source: Source, into: Destination) -> list[Draft]:
    document = reading.load(source.file, manifest.SCHEMA)
    files = source.companions_by_path()
    found = Translation(manifest.NAME, document)
    folder = reading.folder_name(source.file)
    name = fitted("name", folder.replace("-", " ").title(), found.notes)
    found.values["slug"] = reading.slug_of(folder, name, into, found.notes)
    unless_stated = {
        "name": name,
        "description": "",
        "allow_as_subagent": True,
        "native_tools": [],
        "capability_allowlist": [grants.BASELINE],
        "visible_skills": [],
        "base_prompt": BasePrompt.NATIVE.value,
        "custom_base_prompt": "",
        "instruction_scopes": [],
        "reasoning_effort": None,
        "timeout_minutes": None,
        **AUTO,
    }
    if missing := [key for key in manifest.REQUIRED if key not in document]:
        found.fallback = unless_stated
        found.notes.append(
            f"The manifest is partial: it has no {', '.join(missing)}. An existing profile keeps "
            "its own values for them, and a new one gets the narrowest."
        )
    else:
        found.values |= unless_stated
    if "model" in document:
        found.values |= model_values(document["model"], into.catalog, found.notes)
    if "description" in document:
        found.values["description"] = fitted("description", document["description"], found.notes)
    found.notes += [
        *_settings(document, found.values),
        *_prompt(document.get("systemPrompt"), files, found.values),
        *naming("Files not carried over", sorted(files)),
    ]
    return [foreign_draft(into, source.file, found)]


FORMAT = Format(Kind.PROFILE, recognises, read, owns_folder=True)


def _settings(document: dict[str, Any], values: dict[str, Any]) -> Iterator[str]:
    if (tools := document.get("tools")) is not None:
        natives = [native for native, names in manifest.TOOLS.items() if set(names) & set(tools)]
        values.update(native_tools=natives, capability_allowlist=[grants.BASELINE])
        yield from naming("Tools not carried over", (t for t in tools if t in manifest.CODE_TOOLS))
    if thinking := document.get("thinking"):
        values["reasoning_effort"] = effort = manifest.EFFORTS[thinking]
        if effort != thinking:
            yield f"The thinking level {thinking} became {effort}."
    if "timeoutMinutes" in document:
        values["timeout_minutes"] = int(document["timeoutMinutes"])
    if "instructionScopes" in document:
        values["instruction_scopes"] = document["instructionScopes"]
    if "enabled" in document:
        values["enabled"] = document["enabled"]


def _prompt(
    choice: str | None, files: dict[str, SourceFile], values: dict[str, Any]
) -> Iterator[str]:
    if choice is None:
        return
    text = ""
    # A packaged profile's folder holds the prompt that bears its name.
    if choice in {"custom", f"supi:{values['slug']}"} and "SYSTEM.md" in files:
        text = files.pop("SYSTEM.md").companion_text("SYSTEM.md").strip()
    if choice == "custom" and not text:
        raise ValidationError("systemPrompt is custom, but SYSTEM.md is missing or blank.")
    if choice != "native" and not text:
        yield f"The prompt {choice} is part of supi, so the CLI's own is used."
    base = BasePrompt.CUSTOM if text else BasePrompt.NATIVE
    values.update(base_prompt=base.value, custom_base_prompt=text)
