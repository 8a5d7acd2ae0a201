from profiles.models.applied import AppliedFiles
from profiles.models.attachments import (
    Avatar,
    ChosenTeam,
    Original,
    ProfilePermission,
    ProfileVersion,
    SearchText,
)
from profiles.models.library import CatalogEntry, PromptPreset
from profiles.models.overlays import ActiveProfile, Diagnostic, Overlay
from profiles.models.personal import PERSONAL_PREFIX, PersonalProfile
from profiles.models.profile import SETTINGS, SNAPSHOT, SORT_COLUMNS, VERSIONED, Profile
from profiles.models.rules import StoredRule

__all__ = [
    "PERSONAL_PREFIX",
    "SETTINGS",
    "SNAPSHOT",
    "SORT_COLUMNS",
    "VERSIONED",
    "ActiveProfile",
    "AppliedFiles",
    "Avatar",
    "CatalogEntry",
    "ChosenTeam",
    "Diagnostic",
    "Original",
    "Overlay",
    "PersonalProfile",
    "Profile",
    "ProfilePermission",
    "ProfileVersion",
    "PromptPreset",
    "SearchText",
    "StoredRule",
]
