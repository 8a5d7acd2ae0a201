"""What a save or a promotion would let runs do that they could not before."""

from capabilities.catalogue import tools_of
from profiles.models import Profile
from profiles.policy import gains
from profiles.resolution import access_under
from profiles.selectors import default_profile, heirs_under

ANY_CALLER = "*"
# Besides its grants, these decide which of the gateway's tools a profile is offered.
DECIDING_SETTINGS = [
    "autonomy_level",
    "autonomy_overrides",
    "interactive_approvals",
    "can_delegate",
    "allow_memory_create",
]


def save_gains(saved: Profile, draft: Profile) -> list[str]:
    default = default_profile(saved.workspace)
    before, after = (access_under(default, saved.workspace, each) for each in (saved, draft))
    own = [*gains(before, after, tools_of(saved.workspace)), *_new_callers(saved, draft)]
    return _merge(own, _inherited_gains(saved, draft) if saved.is_workspace_default else [])


def promotion_gains(profile: Profile) -> list[str]:
    """For runs launched with no profile, and for profiles that inherit the default's allowlist."""
    workspace = profile.workspace
    current = default_profile(workspace)
    before, after = (access_under(each, workspace, each) for each in (current, profile))
    return _merge(gains(before, after, tools_of(workspace)), _inherited_gains(current, profile))


def _new_callers(saved: Profile, draft: Profile) -> list[str]:
    """Whoever may delegate to a profile gains all that it can do."""
    before, after = _callers(saved), _callers(draft)
    if ANY_CALLER in before:
        return []
    named = ("any profile" if slug == ANY_CALLER else slug for slug in sorted(after - before))
    return [f"work delegated by {caller}" for caller in named]


def _callers(profile: Profile) -> set[str]:
    callers = [ANY_CALLER] if profile.allowed_callers is None else profile.allowed_callers
    return set(callers) if profile.allow_as_subagent else set()


def _inherited_gains(old_default: Profile | None, new_default: Profile) -> list[str]:
    """An heir's own autonomy and switches may let it gain what the default does not."""
    workspace = new_default.workspace
    tools = tools_of(workspace)
    one_of_each_kind = {
        repr(heir.values(DECIDING_SETTINGS)): heir for heir in heirs_under(new_default)
    }
    return [
        gain
        for heir in one_of_each_kind.values()
        for gain in gains(
            access_under(old_default, workspace, heir),
            access_under(new_default, workspace, heir),
            tools,
        )
    ]


def _merge(first: list[str], second: list[str]) -> list[str]:
    return list(dict.fromkeys([*first, *second]))
