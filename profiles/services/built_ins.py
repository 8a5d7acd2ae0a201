"""Keeping each workspace's built-in profiles as they ship.

A built-in and its replacement are one row, so pins and history carry over both ways.
"""

from typing import Any

from agentsettings.workspaces.models import Workspace
from profiles.built_ins import BUILT_INS
from profiles.models import SETTINGS, VERSIONED, Profile
from profiles.services.search import index_for_search
from profiles.services.versions import write_version

AUTHOR = "built in"


def sync_built_ins(workspace: Workspace) -> None:
    """Adds those that are missing and updates those that a release has changed."""
    existing = {profile.slug: profile for profile in workspace.profiles.filter(slug__in=BUILT_INS)}
    for slug in BUILT_INS:
        profile = existing.get(slug) or Profile(workspace=workspace, slug=slug, built_in=True)
        if profile.built_in and profile.values(SETTINGS) != shipped(slug):
            reset_to_built_in(profile)


def reset_to_built_in(profile: Profile) -> None:
    values = shipped(profile.slug)
    changed = [name for name in VERSIONED if getattr(profile, name) != values[name]]
    for name, value in values.items():
        setattr(profile, name, value)
    is_new = profile.pk is None
    profile.built_in, profile.foreign = True, {}
    if not is_new:
        profile.revision += 1
        profile.version += bool(changed)
    profile.save()
    index_for_search(profile)
    if is_new or changed:
        write_version(profile, AUTHOR, changed=[] if is_new else changed, note="As it ships")


def shipped(slug: str) -> dict[str, Any]:
    return Profile(slug=slug, avatar_kind="icon", **BUILT_INS[slug]).values(SETTINGS)
