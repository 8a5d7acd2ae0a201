"""What a format provides to be exported. `exporting.WRITERS` lists the formats."""

from collections.abc import Collection
from dataclasses import dataclass, field

from profiles.models import SETTINGS, Profile
from profiles.policy import grants


@dataclass(frozen=True)
class Exported:
    files: dict[str, bytes]
    """By relative path, with forward slashes."""
    notes: list[str] = field(default_factory=list)
    """What the format could not carry."""


def settings_in_use(profile: Profile, *, besides: Collection[str]) -> list[str]:
    """Those that differ from a blank profile's. The baseline grant says nothing."""
    blank = Profile()
    if profile.capability_allowlist == [grants.BASELINE]:
        blank.capability_allowlist = [grants.BASELINE]
    others = (name for name in SETTINGS if name not in besides)
    return [name for name in others if getattr(profile, name) != getattr(blank, name)]
