"""What a change to a profile would have done to the calls that its runs really made."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from django.db.models import Q, QuerySet

from agentsettings.common.autonomy import Effect
from agentsettings.workspaces import above
from agentsettings.workspaces.models import AuditEvent, Project
from agentsettings.workspaces.models.audit import TOOL_CALLED, WENT_AHEAD
from capabilities.inventory import inventory_of
from capabilities.tools import Tool
from profiles.access.resolution import access_under
from profiles.access.rulebook import rulebook_of
from profiles.models import Profile
from profiles.policy import Access, Verdict, decide
from profiles.policy.footprint import OUTSIDE
from profiles.policy.rules.rule import NATIVE
from profiles.selectors import default_profile, heirs_under

RECENT_CALLS = 1000


class Call(NamedTuple):
    event_id: int
    tool: str
    outcome: str
    profile_id: int
    run_id: int


@dataclass(frozen=True)
class Affected:
    """The calls to one tool that would have met the same, stricter verdict. Newest first."""

    tool: str
    verdict: Verdict
    calls: list[Call]

    @property
    def run_ids(self) -> list[int]:
        return list(dict.fromkeys(call.run_id for call in self.calls))


@dataclass(frozen=True)
class Impact:
    examined: int
    affected: list[Affected]
    """Most calls first."""

    @property
    def blocked(self) -> int:
        return self._calls_that_meet(Effect.DENY)

    @property
    def asked(self) -> int:
        return self._calls_that_meet(Effect.ASK)

    def _calls_that_meet(self, effect: Effect) -> int:
        return sum(len(each.calls) for each in self.affected if each.verdict.effect is effect)


def impact_of(saved: Profile, draft: Profile) -> Impact:
    """Replays recent calls under both, and keeps those on which the draft is stricter."""
    workspace = saved.workspace
    heirs = {heir.pk: heir for heir in heirs_of(saved)}
    tools = inventory_of(workspace).by_name()
    calls = _recent_calls([saved.pk, *heirs], tools)
    projects = {project.pk: project for project in workspace.projects.all()}
    project_ids = above.contents.projects_of_runs(workspace, {call.run_id for call in calls})
    project_of = {run_id: projects.get(pk) for run_id, pk in project_ids.items() if pk}

    before, after = _judge(saved, heirs), _judge(draft, heirs)
    groups: dict[tuple[str, Verdict], list[Call]] = defaultdict(list)
    for call in calls:
        if call.outcome in WENT_AHEAD and call.tool in tools:
            case = tools[call.tool], call.profile_id, project_of.get(call.run_id)
            verdict = after(*case)
            if before(*case).effect.exceeds(verdict.effect):
                groups[call.tool, verdict].append(call)
    affected = [Affected(tool, verdict, calls) for (tool, verdict), calls in groups.items()]
    return Impact(len(calls), sorted(affected, key=lambda each: (-len(each.calls), each.tool)))


def heirs_of(profile: Profile) -> Iterable[Profile]:
    return heirs_under(profile) if profile.is_workspace_default else []


def gateway_calls(profile_ids: list[int], tools: Iterable[str]) -> QuerySet[AuditEvent]:
    """Without the CLI's own calls, which no grant covers and which far outnumber the rest."""
    prefixes = (f"{NATIVE}.", f"{OUTSIDE}.")
    by_the_cli = Q(*[("target__startswith", prefix) for prefix in prefixes], _connector=Q.OR)
    namesakes = [name for name in tools if name.startswith(prefixes)]  # Of an older server.
    events = AuditEvent.objects.filter(profile_id__in=profile_ids, action=TOOL_CALLED)
    return events.filter(~by_the_cli | Q(target__in=namesakes))


def _recent_calls(profile_ids: list[int], tools: Iterable[str]) -> list[Call]:
    events = gateway_calls(profile_ids, tools)
    rows = events.values_list("id", "target", "outcome", "profile_id", "run_id")
    return [Call._make(row) for row in rows[:RECENT_CALLS]]


def _judge(
    edited: Profile, heirs: dict[int, Profile]
) -> Callable[[Tool, int, Project | None], Verdict]:
    """A function that gives the gateway's verdicts as if `edited` had been saved."""
    profiles = heirs | {edited.pk: edited}
    default = edited if edited.is_workspace_default else default_profile(edited.workspace)
    rulebook = rulebook_of(edited.workspace)

    @cache
    def access(profile_id: int, project: Project | None) -> Access:
        return access_under(default, rulebook, edited.workspace, profiles[profile_id], project)

    def verdict(tool: Tool, profile_id: int, project: Project | None) -> Verdict:
        if not profiles[profile_id].enabled:
            return Verdict(Effect.DENY, "the profile is disabled")
        return decide(access(profile_id, project), tool)

    return verdict
