"""Steps that every writer of another system's profiles takes."""

import json
from collections.abc import Collection, Iterator
from typing import Any

from agentsettings.autonomy import Effect
from profiles.choices import BasePrompt
from profiles.formats.notes import naming
from profiles.models import SETTINGS, Profile
from profiles.policy import decide_native, grants
from profiles.prompt import instructions_of
from profiles.resolution import resolve_access

ALWAYS_CARRIED = {"name", "slug", "persona", "instructions", "custom_base_prompt"}


def json_bytes(document: dict[str, Any]) -> bytes:
    return (json.dumps(document, indent=2, ensure_ascii=False) + "\n").encode()


def free_natives(profile: Profile) -> list[str]:
    """The native tools that run without asking. The other systems have no way to ask."""
    access = resolve_access(profile.workspace, profile)
    return [n for n in profile.native_tools if decide_native(access, n).effect is Effect.ALLOW]


def prompt_text(profile: Profile, instructions: str) -> str:
    base = profile.custom_base_prompt if profile.base_prompt == BasePrompt.CUSTOM else ""
    return "\n\n".join(part for part in (base, profile.persona, instructions) if part.strip())


def flat_prompt(profile: Profile) -> str:
    """For a format without templates."""
    return prompt_text(profile, instructions_of(profile).text)


def left_behind(profile: Profile, carried: Collection[str]) -> Iterator[str]:
    """Names the settings that are in use and that the format has no place for."""
    blank = Profile()
    if profile.capability_allowlist == [grants.BASELINE]:
        blank.capability_allowlist = [grants.BASELINE]
    lost = [name for name in SETTINGS if name not in ALWAYS_CARRIED and name not in carried]
    return naming("Not exported", (n for n in lost if getattr(profile, n) != getattr(blank, n)))
