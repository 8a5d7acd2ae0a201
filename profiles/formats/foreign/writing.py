"""Steps that every writer of another system's profiles takes."""

import json
from collections.abc import Collection, Iterator
from typing import Any

from agentsettings.autonomy import Effect
from profiles.formats.notes import naming
from profiles.formats.writing import settings_in_use
from profiles.models import Profile
from profiles.policy import decide_native
from profiles.resolution import resolve_access

ALWAYS_CARRIED = {"name", "slug", "persona", "instructions", "custom_base_prompt"}


def json_bytes(document: dict[str, Any]) -> bytes:
    return (json.dumps(document, indent=2, ensure_ascii=False) + "\n").encode()


def free_natives(profile: Profile) -> list[str]:
    """The native tools that run without asking. The other systems have no way to ask."""
    access = resolve_access(profile.workspace, profile)
    return [n for n in profile.native_tools if decide_native(access, n).effect is Effect.ALLOW]


def left_behind(profile: Profile, carried: Collection[str]) -> Iterator[str]:
    return naming("Not exported", settings_in_use(profile, besides={*ALWAYS_CARRIED, *carried}))
