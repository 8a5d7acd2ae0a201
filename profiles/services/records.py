"""The rows that a save writes: the profile with its search text, its version and audit actions."""

from agentsettings.workspaces import above
from agentsettings.workspaces.audit import Action
from profiles.models import SNAPSHOT, Profile, ProfileVersion, SearchText


class ProfileAction(Action):
    CREATED = "profile.created", "created profile"
    UPDATED = "profile.updated", "updated profile"
    PROMOTED = "profile.promoted", "set the workspace default to"
    DEMOTED = "profile.demoted", "left the workspace with no default, which was"
    DELETED = "profile.deleted", "deleted profile"
    MODEL_ADDED = "model.added", "added model"
    MODEL_UPDATED = "model.updated", "updated model"
    MODEL_DELETED = "model.deleted", "deleted model"
    PRESET_SAVED = "preset.saved", "saved prompt preset"
    PRESET_DELETED = "preset.deleted", "deleted prompt preset"


def store(profile: Profile) -> None:
    is_new = profile.pk is None
    profile.save()
    search = SearchText(profile=profile, workspace=profile.workspace, text=search_text_of(profile))
    search.save(force_insert=is_new)
    if not is_new:
        above.contents.follow_profile_save(profile)


def write_version(profile: Profile, author: str, *, changed: list[str], note: str) -> None:
    ProfileVersion.objects.create(
        profile=profile,
        number=profile.version,
        snapshot=profile.values(SNAPSHOT),
        changed=changed,
        note=note[:200],
        author=author,
    )


def search_text_of(profile: Profile) -> str:
    """Case-folded here, because SQLite ignores case in ASCII only."""
    agent = profile.get_default_agent_display()
    searched = [profile.name, profile.slug, profile.description, agent, *profile.tags]
    return "\n".join(searched).casefold()
