"""Which profiles a run may delegate or hand off to."""

from collections.abc import Sequence
from dataclasses import dataclass

from agentsettings.common.autonomy import Effect
from capabilities.tools import Tool
from governor.runs.models import Run
from profiles.access.resolution import resolve_access
from profiles.access.runnable import Stage, obstacle_to
from profiles.models import Profile
from profiles.policy import decide_native, offered
from profiles.policy.access import GATED_NATIVE_TOOLS

MAX_SUBAGENTS = 32
MAX_DEPTH = 3


@dataclass(frozen=True)
class Offer:
    slugs: list[str]
    warnings: list[str]
    """Name those that were left out. They are for people: no model reads a plan's warnings."""


def subagents_to_offer(run: Run) -> Offer | None:
    """None if the run may not delegate at all."""
    if run.profile is None or not run.profile.can_delegate or depth_of(run) >= MAX_DEPTH:
        return None
    candidates = run.workspace.profiles.filter(allow_as_subagent=True)
    slugs = sorted(profile.slug for profile in candidates if why_not(run, profile) is None)
    if not (rest := slugs[MAX_SUBAGENTS:]):
        return Offer(slugs, [])
    named = ", ".join(rest[:10]) + (", …" if len(rest) > 10 else "")
    warning = f"Only {MAX_SUBAGENTS} subagents are offered. Left out: {named}."
    return Offer(slugs[:MAX_SUBAGENTS], [warning])


def subagents_of(run: Run) -> list[Profile]:
    """Those that it was offered at launch, and may still use."""
    profiles = run.workspace.profiles.filter(slug__in=run.plan.get("subagents", []))
    return sorted((p for p in profiles if why_not(run, p) is None), key=lambda p: p.slug)


def why_not(caller: Run, callee: Profile) -> str | None:
    if not callee.allow_as_subagent:
        return "it is not available as a subagent"
    if not takes_work_from(callee, caller.profile):
        return "this run's profile is not among its allowed callers"
    return obstacle_to(callee, caller.person, Stage.START)


def why_no_hand_off(giver: Run, target: Profile) -> str | None:
    if not target.allow_as_handoff_target:
        return "it is not a hand-off target"
    if not takes_work_from(target, giver.profile):
        return "the profile that hands off is not among its allowed callers"
    return None


def takes_work_from(callee: Profile, caller: Profile | None) -> bool:
    callers = callee.allowed_callers
    return callers is None or bool({"*", caller and caller.slug} & set(callers))


def can_mutate(caller: Run, callee: Profile, tools: Sequence[Tool]) -> bool:
    access = resolve_access(caller.workspace, callee, caller.project)
    natively = any(decide_native(access, n).effect is not Effect.DENY for n in GATED_NATIVE_TOOLS)
    return natively or any(tool.tier.writes for tool in offered(access, tools))


def depth_of(run: Run) -> int:
    """Every parent counts. Otherwise a run could use task.create to start again from zero."""
    return 1 + depth_of(run.parent) if run.parent else 0
