from profiles.models.attachments import Avatar, ProfilePermission, ProfileVersion, SearchText
from profiles.models.catalog import CatalogEntry
from profiles.models.presets import PromptPreset
from profiles.models.profile import SETTINGS, SNAPSHOT, SORT_COLUMNS, VERSIONED, Profile

__all__ = [
    "SETTINGS",
    "SNAPSHOT",
    "SORT_COLUMNS",
    "VERSIONED",
    "Avatar",
    "CatalogEntry",
    "Profile",
    "ProfilePermission",
    "ProfileVersion",
    "PromptPreset",
    "SearchText",
]
