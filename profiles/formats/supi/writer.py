import re
from typing import Any

from django.core.exceptions import ValidationError

from profiles.catalog import PRICE_SOURCES
from profiles.choices import Agent, BasePrompt
from profiles.formats.foreign import writing
from profiles.formats.foreign.origin import Origin
from profiles.formats.model_choice import MODEL
from profiles.formats.notes import naming
from profiles.formats.prompts import flat_prompt
from profiles.formats.supi import manifest
from profiles.formats.writing import Exported
from profiles.models import Profile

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


def write(profile: Profile) -> Exported:
    origin = Origin.of(profile, manifest.NAME, manifest.SCHEMA)
    notes = list(writing.left_behind(profile, CARRIED))
    natives, prompt = writing.free_natives(profile), flat_prompt(profile)
    if _length(prompt) > manifest.LONGEST_PROMPT:
        raise ValidationError(
            f"supi takes prompts of up to {manifest.LONGEST_PROMPT:,} characters."
        )
    fresh: dict[str, Any] = {
        "description": _description(profile, notes),
        "tools": [tool for native in natives for tool in manifest.TOOLS.get(native, [])],
        "systemPrompt": "custom" if prompt else "native",
        "instructionScopes": profile.instruction_scopes,
        "model": _model(profile),
        "thinking": profile.reasoning_effort,
        "timeoutMinutes": _timeout(profile, notes),
    }
    as_imported = {key for key, names in SETTINGS_OF.items() if origin.unedited(*names)}
    if natives != profile.native_tools:
        as_imported.discard("tools")
    if profile.persona or profile.instructions:
        as_imported.discard("systemPrompt")
    merged = {k: origin.document.get(k) if k in as_imported else v for k, v in fresh.items()}

    lost = (n for n in profile.native_tools if n not in natives or n not in manifest.TOOLS)
    notes += naming("Native tools not exported", lost)
    if prompt and profile.base_prompt != BasePrompt.CUSTOM:
        notes.append("In supi, the persona and instructions replace the base prompt.")
    folder = _id(profile.slug)
    document = {key: value for key, value in merged.items() if value is not None}
    files = {f"{folder}/profile.json": writing.json_bytes(document)}
    if prompt:
        files[f"{folder}/SYSTEM.md"] = f"{prompt.strip()}\n".encode()
    return Exported(files, notes)


def _id(slug: str) -> str:
    words = re.sub(r"[-_]+", "-", slug if slug[0].isalpha() else f"profile-{slug}")
    return words[:64].rstrip("-")


def _length(text: str) -> int:
    """As JavaScript counts."""
    return len(text.encode("utf-16-le")) // 2


def _description(profile: Profile, notes: list[str]) -> str:
    whole = profile.description or profile.name
    text = whole.encode("utf-16-le")[: 2 * manifest.LONGEST_DESCRIPTION].decode(
        "utf-16-le", "ignore"
    )
    if text != whole:
        notes.append(f"The description was cut to {manifest.LONGEST_DESCRIPTION} characters.")
    return text


def _timeout(profile: Profile, notes: list[str]) -> int | None:
    if (profile.timeout_minutes or 0) <= manifest.LONGEST_TIMEOUT:
        return profile.timeout_minutes
    notes.append(f"The timeout was cut to {manifest.LONGEST_TIMEOUT} minutes.")
    return manifest.LONGEST_TIMEOUT


def _model(profile: Profile) -> str | None:
    if profile.fixed_model:
        provider, prefix = PRICE_SOURCES[Agent(profile.default_agent)]
        return f"{provider}/{prefix}{profile.fixed_model}"
    is_valid = re.match(manifest.MODEL_PATTERN, profile.unmapped_model)
    return profile.unmapped_model if is_valid else None
