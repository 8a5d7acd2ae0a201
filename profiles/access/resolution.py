"""Filling in what a profile inherits, to get its `Access`, and the memories and skills in reach."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from django.db.models import QuerySet

from agentsettings.common.autonomy import EFFECTS, Axis, Effect, Level
from agentsettings.workspaces.models import Project, User, Workspace
from capabilities.memories.services import within_reach
from capabilities.models import Memory, MemoryScope, Skill
from capabilities.skills.selectors import skills_in_scope
from profiles.access.rulebook import Rulebook, rulebook_and_pause
from profiles.access.run_files import file_reach
from profiles.models import Profile
from profiles.policy import Access
from profiles.policy.access import Restraints
from profiles.policy.listing import TOOL_SEARCH
from profiles.policy.skills import EVERY_SKILL, SkillAccess
from profiles.selectors import default_profile
from profiles.visual_checks import VISUAL_VERIFY, views_of, with_defaults

Route = Literal["auto", "read"]
"""How a memory reaches a run: injected into the prompt, or returned by the memory tools."""

ROUTES: tuple[Route, ...] = ("auto", "read")
# Switches that some tools need, each worded to follow "needs".
DIRECT_WRITES = "Allow memory.create (MCP) turned on in the profile"
DELEGATION = "Can delegate, on its profile"
HANDOFF = "Can hand off, on its profile"
OTHER_PROFILES = "Can delegate or Can hand off, on its profile"
FLOOR = Access()


def resolve_access(
    workspace: Workspace, profile: Profile | None, project: Project | None = None
) -> Access:
    """What a run may do right now. With no profile, this is the floor."""
    inherits_grants = profile is not None and not profile.capability_allowlist
    default = default_profile(workspace) if inherits_grants else None
    rulebook, paused = rulebook_and_pause(workspace)
    return replace(access_under(default, rulebook, workspace, profile, project), paused=paused)


def access_under(
    default: Profile | None,
    rulebook: Rulebook,
    workspace: Workspace,
    profile: Profile | None,
    project: Project | None = None,
) -> Access:
    """The access that a profile would have if `default` were the workspace default."""
    access = _floor_with_autonomy({"profile": profile, "project": project, "workspace": workspace})
    access = replace(
        access,
        restraints=_restraints(profile or Profile(), project or Project()),
        rules=rulebook.for_run(profile.pk if profile else None, project.pk if project else None),
    )
    if profile is None:
        blank = Profile()
        return replace(access, memory=frozenset(_memory_reach(blank)), files=file_reach(blank))

    if profile.capability_allowlist:
        grants = tuple(profile.capability_allowlist)
        access = replace(access, grants=grants, grants_origin="the profile")
    elif default and default.pk != profile.pk and default.capability_allowlist:
        grants = tuple(default.capability_allowlist)
        access = replace(access, grants=grants, grants_origin="the workspace default")

    switches = {
        DIRECT_WRITES: profile.allow_memory_create,
        DELEGATION: profile.can_delegate,
        HANDOFF: profile.can_hand_off,
        OTHER_PROFILES: profile.can_delegate or profile.can_hand_off,
        TOOL_SEARCH: profile.tool_search,
    }
    return replace(
        access,
        interactive_approvals=profile.interactive_approvals,
        native_tools=tuple(profile.native_tools),
        scripts=None if profile.script_allowlist is None else frozenset(profile.script_allowlist),
        memory=frozenset(_memory_reach(profile)),
        files=file_reach(profile),
        skills=skill_access(profile),
        switches=access.switches | {switch for switch, is_on in switches.items() if is_on},
        ops_per_task=profile.ops_per_task or FLOOR.ops_per_task,
        ops_per_hour=profile.ops_per_hour or FLOOR.ops_per_hour,
    )


def scopes_of(profile: Profile, route: Route) -> list[str]:
    policy = profile.memory_policy
    scopes = policy[f"{route}_scopes"]
    return [scope for scope in scopes if scope != MemoryScope.PERSONAL or policy["allow_personal"]]


def memories_for(
    profile: Profile, route: Route, project: Project | None, person: User | None
) -> QuerySet[Memory]:
    kinds = profile.memory_policy[f"{route}_kinds"]
    return within_reach(profile.workspace_id, project, person, scopes_of(profile, route), kinds)


def skill_access(profile: Profile) -> SkillAccess:
    return SkillAccess(
        None if profile.visible_skills is None else frozenset(profile.visible_skills),
        frozenset(profile.denied_skills),
        profile.skill_chars_per_call or FLOOR.skills.chars_per_call,
        profile.skill_chars_per_run or FLOOR.skills.chars_per_run,
    )


def readable_skills(
    workspace_id: int,
    access: SkillAccess,
    *,
    project_id: int | None,
    profile_id: int | None,
    agent: str,
) -> QuerySet[Skill]:
    """What a run is offered. Scopes come first, and then the profile's visible and denied lists."""
    skills = skills_in_scope(
        workspace_id, project_id=project_id, profile_id=profile_id, agent=agent
    )
    if EVERY_SKILL in access.denied:
        return skills.none()
    visible = skills if access.visible is None else skills.filter(name__in=access.visible)
    return visible.exclude(name__in=access.denied)


def _floor_with_autonomy(scopes: dict[str, Profile | Project | Workspace | None]) -> Access:
    """`scopes` runs from the most specific to the broadest."""
    level, level_origin = None, ""
    overrides: dict[Axis, Effect] = {}
    origins: dict[Axis, str] = {}
    for origin, scope in scopes.items():
        if scope is None:
            continue
        for name, value in (scope.autonomy_overrides or {}).items():
            axis, effect = Axis(name), Effect(value)
            # Otherwise a workspace's "allow" would undo a profile that was set to observe.
            loosens_narrower_level = level and effect.exceeds(EFFECTS[level][axis])
            if axis not in overrides and not loosens_narrower_level:
                overrides[axis], origins[axis] = effect, origin
        if level is None and scope.autonomy_level:
            level, level_origin = Level(scope.autonomy_level), origin
    assert level, "A workspace always has a level."
    return replace(
        FLOOR,
        autonomy=level,
        autonomy_origin=level_origin,
        overrides=overrides,
        override_origins=origins,
    )


def _memory_reach(profile: Profile) -> Iterator[str]:
    for route in ROUTES:
        kinds = profile.memory_policy[f"{route}_kinds"]
        for scope in scopes_of(profile, route):
            yield from (f"{scope} {kind} memories" for kind in kinds)
    if profile.allow_memory_create:
        yield "writing memories without review"


def _restraints(profile: Profile, project: Project) -> Restraints:
    delegates = profile.can_delegate
    ceilings = {
        "more tool calls": profile.max_tool_calls,
        "a longer timeout": profile.timeout_minutes,
        "more tokens a month": profile.monthly_token_cap,
        "a higher cost a month": profile.monthly_cost_cap_usd,
        "more subagents": profile.max_children_per_run if delegates else 0,
        "more subagents at once": profile.max_concurrent_children if delegates else 0,
        "more hand-offs in a row": profile.max_handoff_depth if profile.can_hand_off else 0,
    }
    requirements: dict[str, float] = {}
    for gain, mark in _requirements(profile, project):
        requirements[gain] = max(mark, requirements.get(gain, 0))
    limited = {gain: most for gain, most in ceilings.items() if most is not None}
    return Restraints(limited, requirements)


def _requirements(profile: Profile, project: Project) -> Iterator[tuple[str, float]]:
    """What a run would gain by dropping each requirement, and its pass mark if it has one."""
    if profile.require_review:
        yield "ending without a review", 0
    for check in profile.pre_flight_checks:
        yield f"starting without its {check['kind']} check", 0
    for check in profile.post_flight_checks:
        if check["kind"] != VISUAL_VERIFY:
            yield f"ending without its {check['kind']} check", 0
            continue
        mark = with_defaults(check)["judge_threshold"]
        for route, viewport in views_of(check):
            yield f"ending without its visual checks of {route} at {viewport} as they are", mark
    groups = profile.required_worker_groups
    for group in (project.required_worker_groups if groups is None else groups) or ():
        yield f"runners outside {group}", 0
    if not project.trusted:
        yield "settings from the project's checkout", 0
