"""supi Profile Directories: profile.json, and perhaps SYSTEM.md."""

import re
from collections.abc import Iterator
from typing import Any

from django.core.exceptions import ValidationError

from capabilities.agents import Agent
from profiles import schemas
from profiles.choices import BasePrompt, Effort
from profiles.formats import foreign
from profiles.formats.foreign import Origin, Translation
from profiles.formats.model_choice import AUTO, MODEL, model_values
from profiles.formats.notes import fitted, naming
from profiles.formats.reading import Destination, Draft, Format, Kind, Source
from profiles.formats.sources import SourceFile
from profiles.formats.writing import Exported, flat_prompt
from profiles.models import Profile
from profiles.policy import grants

NAME = "supi"
REQUIRED = ["description", "tools", "systemPrompt", "instructionScopes"]
MODEL_PATTERN = r"^[^\s/]+/\S+$"
# supi measures text as JavaScript does, in UTF-16 units of two bytes.
LONGEST_DESCRIPTION = 200
LONGEST_PROMPT = 32_000
LONGEST_TIMEOUT = 240

TOOLS = {"read": ["read"], "edit": ["edit", "write"], "shell": ["bash"]}
CODE_TOOLS = [f"code_{x}" for x in ("resolve", "inspect", "orientation", "graph", "find", "health")]
EFFORTS = {"off": "minimal", "xhigh": "high"} | {effort: effort for effort in Effort.values}

PROPERTIES: dict[str, Any] = {
    "description": {"type": "string"},
    "tools": schemas.subset_of([*(t for tools in TOOLS.values() for t in tools), *CODE_TOOLS]),
    "systemPrompt": {"enum": ["native", "custom", "supi:explore", "supi:general"]},
    "instructionScopes": schemas.INSTRUCTION_SCOPES,
    "model": {"type": "string", "pattern": MODEL_PATTERN, "maxLength": 256},
    "thinking": {"enum": list(EFFORTS)},
    "timeoutMinutes": {"type": "integer", "minimum": 1, "maximum": LONGEST_TIMEOUT},
    "enabled": {"type": "boolean"},
}
# Like supi, we refuse an unknown key: it may be a misspelt restriction.
SCHEMA: schemas.Schema = {"type": "object", "properties": PROPERTIES, "additionalProperties": False}

# The settings that each key of profile.json is read into.
SETTINGS_OF = {
    "description": ["description"],
    "tools": ["native_tools"],
    "systemPrompt": ["base_prompt", "custom_base_prompt"],
    "instructionScopes": ["instruction_scopes"],
    "model": list(MODEL),
    "thinking": ["reasoning_effort"],
    "timeoutMinutes": ["timeout_minutes"],
}
CARRIED = {name for names in SETTINGS_OF.values() for name in names} | {"default_agent"}


def recognises(file: SourceFile) -> bool:
    return file.location.name.lower() == "profile.json" and foreign.could_be(file, SCHEMA)


def read(source: Source, into: Destination) -> list[Draft]:
    document = foreign.load(source.file, SCHEMA)
    files = source.companions_by_path()
    found = Translation(NAME, document)
    folder = foreign.folder_name(source.file)
    name = fitted("name", folder.replace("-", " ").title(), found.notes)
    found.values["slug"] = foreign.slug_of(folder, name, into, found.notes)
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
    if missing := [key for key in REQUIRED if key not in document]:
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
        *_read_settings(document, found.values),
        *_read_prompt(document.get("systemPrompt"), files, found.values),
        *naming("Files not carried over", sorted(files)),
    ]
    return [foreign.draft_of(into, source.file, found)]


def write(profile: Profile) -> Exported:
    origin = Origin.of(profile, NAME, SCHEMA)
    notes = list(foreign.left_behind(profile, CARRIED))
    natives, prompt = foreign.free_natives(profile), flat_prompt(profile)
    if len(prompt.encode("utf-16-le")) > 2 * LONGEST_PROMPT:
        raise ValidationError(f"supi takes prompts of up to {LONGEST_PROMPT:,} characters.")
    fresh: dict[str, Any] = {
        "description": _write_description(profile, notes),
        "tools": [tool for native in natives for tool in TOOLS.get(native, [])],
        "systemPrompt": "custom" if prompt else "native",
        "instructionScopes": profile.instruction_scopes,
        "model": _write_model(profile),
        "thinking": profile.reasoning_effort,
        "timeoutMinutes": _write_timeout(profile, notes),
    }
    as_imported = {key for key, names in SETTINGS_OF.items() if origin.unedited(*names)}
    if natives != profile.native_tools:
        as_imported.discard("tools")
    if profile.persona or profile.instructions:
        as_imported.discard("systemPrompt")
    merged = {k: origin.document.get(k) if k in as_imported else v for k, v in fresh.items()}

    notes += foreign.natives_left_behind(profile, TOOLS.keys() & natives)
    if prompt and profile.base_prompt != BasePrompt.CUSTOM:
        notes.append("In supi, the persona and instructions replace the base prompt.")
    folder = _folder_for(profile.slug)
    document = {key: value for key, value in merged.items() if value is not None}
    files = {f"{folder}/profile.json": foreign.json_bytes(document)}
    if prompt:
        files[f"{folder}/SYSTEM.md"] = f"{prompt.strip()}\n".encode()
    return Exported(files, notes)


def _read_settings(document: dict[str, Any], values: dict[str, Any]) -> Iterator[str]:
    if (tools := document.get("tools")) is not None:
        natives = [native for native, names in TOOLS.items() if set(names) & set(tools)]
        values.update(native_tools=natives, capability_allowlist=[grants.BASELINE])
        yield from naming("Tools not carried over", (t for t in tools if t in CODE_TOOLS))
    if thinking := document.get("thinking"):
        values["reasoning_effort"] = effort = EFFORTS[thinking]
        if effort != thinking:
            yield f"The thinking level {thinking} became {effort}."
    if "timeoutMinutes" in document:
        values["timeout_minutes"] = int(document["timeoutMinutes"])
    if "instructionScopes" in document:
        values["instruction_scopes"] = document["instructionScopes"]
    if "enabled" in document:
        values["enabled"] = document["enabled"]


def _read_prompt(
    choice: str | None, files: dict[str, SourceFile], values: dict[str, Any]
) -> Iterator[str]:
    if choice is None:
        return
    text = ""
    # supi ships some profiles itself. The folder `explore` holds the prompt `supi:explore`.
    if choice in {"custom", f"supi:{values['slug']}"} and "SYSTEM.md" in files:
        text = files.pop("SYSTEM.md").companion_text("SYSTEM.md").strip()
    if choice == "custom" and not text:
        raise ValidationError("systemPrompt is custom, but SYSTEM.md is missing or blank.")
    if choice != "native" and not text:
        yield f"The prompt {choice} is part of supi, so the CLI's own is used."
    base = BasePrompt.CUSTOM if text else BasePrompt.NATIVE
    values.update(base_prompt=base.value, custom_base_prompt=text)


def _write_description(profile: Profile, notes: list[str]) -> str:
    whole = profile.description or profile.name
    text = whole.encode("utf-16-le")[: 2 * LONGEST_DESCRIPTION].decode("utf-16-le", "ignore")
    if text != whole:
        notes.append(f"The description was cut to {LONGEST_DESCRIPTION} characters.")
    return text


def _write_timeout(profile: Profile, notes: list[str]) -> int | None:
    if (profile.timeout_minutes or 0) <= LONGEST_TIMEOUT:
        return profile.timeout_minutes
    notes.append(f"The timeout was cut to {LONGEST_TIMEOUT} minutes.")
    return LONGEST_TIMEOUT


def _write_model(profile: Profile) -> str | None:
    if profile.fixed_model:
        traits = Agent(profile.default_agent).traits
        return f"{traits.provider}/{traits.price_prefix}{profile.fixed_model}"
    is_valid = re.match(MODEL_PATTERN, profile.unmapped_model)
    return profile.unmapped_model if is_valid else None


def _folder_for(slug: str) -> str:
    words = re.sub(r"[-_]+", "-", slug if slug[0].isalpha() else f"profile-{slug}")
    return words[:64].rstrip("-")


FORMAT = Format(Kind.PROFILE, recognises, read, owns_folder=True)
