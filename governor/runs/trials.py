"""Trying out values that nobody has approved, without granting what they would grant."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Any

from agentsettings.autonomy import EFFECTS, Axis, Effect
from agentsettings.errors import Conflict
from agentsettings.workspaces.models import Project
from capabilities.catalogue import tools_of
from profiles.models import Profile
from profiles.policy import Access, offered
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
    scripts = [each.scripts for each in (now, then) if each.scripts is not None]
    return replace(
        now,
        grants=tuple(t.name for t in offered(then, offered(now, tools_of(profile.workspace)))),
        grants_origin="both the profile and the proposal",
        overrides={axis: _stricter(_effect(now, axis), _effect(then, axis)) for axis in Axis},
        native_tools=tuple(name for name in now.native_tools if name in then.native_tools),
        scripts=frozenset.intersection(*scripts) if scripts else None,
        switches=now.switches & then.switches,
        ops_per_task=min(now.ops_per_task, then.ops_per_task),
        ops_per_hour=min(now.ops_per_hour, then.ops_per_hour),
    )


def _effect(access: Access, axis: Axis) -> Effect:
    by_level = EFFECTS[access.autonomy][axis]
    goes_unattended = by_level is Effect.ASK and not access.interactive_approvals
    return access.overrides.get(axis, Effect.ALLOW if goes_unattended else by_level)


def _stricter(one: Effect, other: Effect) -> Effect:
    return other if one.exceeds(other) else one
