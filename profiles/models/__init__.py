from profiles.models.attachments import Avatar, ProfilePermission, ProfileVersion
from profiles.models.catalog import CatalogEntry
from profiles.models.presets import PromptPreset
from profiles.models.profile import SETTINGS, SNAPSHOT, VERSIONED, Profile

__all__ = [
    "SETTINGS",
    "SNAPSHOT",
    "VERSIONED",
    "Avatar",
    "CatalogEntry",
    "Profile",
    "ProfilePermission",
    "ProfileVersion",
    "PromptPreset",
]
