"""Trying out values that nobody has approved, without granting what they would grant."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Any

from agentsettings.errors import Conflict
from agentsettings.workspaces.models import Project
from capabilities.catalogue import tools_of
from profiles.models import Profile
from profiles.policy import Access
from profiles.policy.widening import common_calls
from profiles.resolution import resolve_access


def as_proposed(profile: Profile, values: Mapping[str, Any]) -> Profile:
    """A copy, which must never be saved."""
    proposed = copy(profile)
    for name, value in values.items():
        setattr(proposed, name, value)
    return proposed


def access_on_trial(profile: Profile, project: Project | None, values: Mapping[str, Any]) -> Access:
    """What both the profile as it is and the profile as proposed allow."""
    now = resolve_access(profile.workspace, profile, project)
    then = resolve_access(profile.workspace, as_proposed(profile, values), project)
    if (now.memory, now.skills, now.files) != (then.memory, then.skills, then.files):
        # Their tools read the saved profile, so they could not be held to both.
        raise Conflict(
            "A proposal that changes access to memory, skills or run files cannot be audited."
        )
    both = common_calls(now, then, tools_of(profile.workspace))
    return replace(both, grants_origin="both the profile and the proposal")
