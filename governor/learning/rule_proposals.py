"""Proposing an allow rule for a call that people have always approved."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import islice
from typing import Any, NamedTuple

from django.db import transaction
from django.utils import timezone

from agentsettings.workspaces import above
from agentsettings.workspaces.access import Actor, Right, lock_workspace, members_of
from agentsettings.workspaces.models import AuditEvent, Project, Workspace
from agentsettings.workspaces.models.audit import TOOL_HELD
from capabilities.inventory import inventory_of
from capabilities.tools import Tool
from governor.inbox.kinds import Answer, Kind
from governor.inbox.models import Audience, Decision, DecisionQuerySet, Status
from governor.inbox.services import decision_raise, withdraw
from governor.learning import repeated_calls
from governor.learning.repeated_calls import Gist, gist_of
from governor.runs.selectors import project_elsewhere
from profiles.access.overlays import layers_for, narrowed
from profiles.access.resolution import resolve_access
from profiles.models import Profile, StoredRule
from profiles.models.rules import TERMS
from profiles.policy import Access, Attempt, rules
from profiles.policy.rules import Rule
from profiles.rules.replay import DAYS, attempt_in, replay_of, tool_of
from profiles.rules.services import free_name, rule_create

LEAST_APPROVALS, LEAST_RUNS = 10, 5
MOST_PENDING = 3
MOST_APPROVALS_READ, AT_A_TIME = 5_000, 500
TOOL_APPROVAL = "tool_approval"  # The gateway, which is a higher layer, declares this kind.


class Asked(NamedTuple):
    decision: Decision
    event: AuditEvent
    attempt: Attempt


@dataclass
class Habit:
    """One call, made again and again under one profile in one project."""

    profile: Profile
    project: Project
    tool: Tool
    gist: Gist
    approved: list[Asked]

    @property
    def subject(self) -> str:
        call = json.dumps([self.profile.pk, self.project.pk, self.tool.name, self.gist])
        return f"allow {hashlib.sha256(call.encode()).hexdigest()}"

    @property
    def runs(self) -> int:
        return len({each.decision.run_id for each in self.approved})

    @property
    def is_established(self) -> bool:
        return len(self.approved) >= LEAST_APPROVALS and self.runs >= LEAST_RUNS


def propose_rules(workspace: Workspace) -> None:
    """Proposes once for each call, and again only if that proposal was withdrawn."""
    proposals = workspace.decisions.filter(kind=RuleProposal.name)
    for pending in proposals.pending():
        if obstacle := RuleProposal().obstacle(pending):
            withdraw(proposals.filter(pk=pending.pk), obstacle)

    for habit in _habits(workspace):
        if proposals.pending().count() >= MOST_PENDING:
            return
        raised = proposals.filter(subject=habit.subject).exclude(status=Status.WITHDRAWN)
        if raised.exists() or (payload := _proposal_for(habit)) is None:
            continue
        title = f"{habit.profile}: stop asking about a call to {habit.tool.name}"
        with transaction.atomic():
            lock_workspace(workspace.pk)
            if not raised.exists():
                decision_raise(
                    RuleProposal,
                    title,
                    workspace=workspace,
                    profile=habit.profile,
                    audience=Audience.OWNERS,
                    subject=habit.subject,
                    payload=payload,
                )


class RuleProposal(Kind):
    name, label = "rule_proposal", "Rule proposal"
    right = Right.OWN
    is_proposal = True

    def details(self, decision: Decision) -> dict[str, Any]:
        payload = decision.payload
        examples = decision.workspace.audit_events.filter(pk__in=payload["replay"]["examples"])
        people = Counter(payload["replay"]["people"])
        return {
            "summary": payload["evidence"]["summary"],
            "draft": StoredRule(**payload["rule"]),
            "replay": payload["replay"] | {"examples": examples, "people": people},
        }

    def obstacle(self, decision: Decision) -> str:
        workspace, payload = decision.workspace, decision.payload
        project = workspace.projects.filter(pk=payload["project_id"]).first()
        if decision.profile is None or project is None:
            return "Its profile or project has been deleted."
        event = workspace.audit_events.filter(pk=payload["evidence"]["event"]).first()
        if event is None or (attempt := attempt_in(event)) is None:
            return "The calls that it rests on are no longer in the audit log."
        rule, tool = (
            Rule.from_json(payload["rule"]),
            tool_of(event, inventory_of(workspace).by_name()),
        )
        if not repeated_calls.stops_the_asking(
            rule, _access(decision.profile, project), tool, attempt
        ):
            return "Settings have changed, and this rule would no longer make a difference."
        # Earlier rejections were looked through before it was raised.
        since = datetime.fromisoformat(payload["evidence"]["until"])
        if _any_like(
            _rejections(workspace, tool).filter(decided_at__gte=since), rule, tool, attempt
        ):
            return "Somebody has since rejected a call like this."
        return ""

    def apply(self, actor: Actor, decision: Decision, answer: Answer) -> None:
        if answer.approves and decision.profile:
            rule = decision.payload["rule"]
            where = {
                "name": free_name(actor.workspace, rule["name"]),
                "profile": decision.profile.slug,
                "project": actor.workspace.projects.get(pk=decision.payload["project_id"]).name,
            }
            rule_create(actor, rule | where)


def _habits(workspace: Workspace) -> list[Habit]:
    """The most often approved come first."""
    approvals = workspace.decisions.filter(
        kind=TOOL_APPROVAL,
        status=Status.APPROVED,
        decided_at__gte=timezone.now() - timedelta(days=DAYS),
        decided_by__in=members_of(workspace).values("email"),
        profile__enabled=True,
    )
    # An agent may hold a token. What has an approver was asked by a rule, which no allow lifts.
    approvals = approvals.exclude(payload__has_any_keys=["by_token", "approver"])
    if not (logged := list(islice(_with_events(approvals), MOST_APPROVALS_READ))):
        return []
    tools = inventory_of(workspace).by_name()
    profiles, projects = workspace.profiles.in_bulk(), workspace.projects.in_bulk()
    project_ids = above.contents.projects_of_runs(workspace, {d.run_id or 0 for d, _ in logged})

    alike: dict[tuple[Profile, Project, Tool, Gist], list[Asked]] = defaultdict(list)
    for decision, event in logged:
        profile = profiles.get(decision.profile_id)
        project = projects.get(project_ids.get(decision.run_id or 0))
        if not (profile and project and event and (attempt := attempt_in(event))):
            continue
        tool = tool_of(event, tools)
        gist = gist_of(tool, attempt)
        if gist is not None and repeated_calls.may_be_waived(tool, attempt):
            alike[profile, project, tool, gist].append(Asked(decision, event, attempt))
    habits = (Habit(*call, approved) for call, approved in alike.items())
    return sorted((h for h in habits if h.is_established), key=lambda h: -len(h.approved))


def _proposal_for(habit: Habit) -> dict[str, Any] | None:
    profile, project, tool, until = habit.profile, habit.project, habit.tool, timezone.now()
    # That project stands for any unknown checkout, where `make test` runs a stranger's code.
    if tool.native and project == project_elsewhere(profile.workspace):
        return None
    rule = repeated_calls.narrowest_rule(tool, habit.gist, [a.attempt for a in habit.approved])
    if rule is None:
        return None
    access = _access(profile, project)
    spared = [
        each
        for each in habit.approved
        if repeated_calls.stops_the_asking(rule, access, tool, each.attempt)
    ]
    habit = replace(habit, approved=spared)
    if not habit.is_established:
        return None
    if _any_like(_rejections(profile.workspace, tool), rule, tool, spared[0].attempt):
        return None

    about = habit.gist[0][1] if tool.native else tool.name.replace(".", " ")
    rule = replace(rule, name=free_name(profile.workspace, f"allow {about}"))
    terms = {name: value for name, value in rule.as_json().items() if name in TERMS}
    found = replay_of(
        StoredRule(workspace=profile.workspace, profile=profile, project=project, **terms)
    )
    people = len({each.decision.decided_by for each in spared})
    who = "One person" if people == 1 else f"{people:,} people"
    return {
        "rule": terms,
        "project_id": project.pk,
        "evidence": {
            "summary": f"{who} approved this call {len(spared):,} times in {habit.runs:,} runs, "
            f"and nobody rejected it. The rule would hold only for “{profile}”, in the project "
            f"“{project.name}”.",
            "approvals": len(spared),
            "runs": habit.runs,
            "event": spared[0].event.pk,
            "until": until.isoformat(),
        },
        "replay": vars(found) | {"examples": [event.pk for event in found.examples]},
    }


def _access(profile: Profile, project: Project) -> Access:
    access = resolve_access(profile.workspace, profile, project)
    return replace(narrowed(access, layers_for(profile, project)), paused="")


def _rejections(workspace: Workspace, tool: Tool) -> DecisionQuerySet:
    """Under any profile, in any project, at any time."""
    rejected = Decision.objects.filter(workspace=workspace, status=Status.REJECTED)
    return rejected.filter(kind=TOOL_APPROVAL, payload__tool=tool.name)


def _any_like(rejections: DecisionQuerySet, rule: Rule, tool: Tool, approved: Attempt) -> bool:
    """A recent rejection that the log does not show whole counts, unless it ran other programs."""
    recently = timezone.now() - timedelta(days=DAYS)
    for decision, event in _with_events(rejections):
        attempt = attempt_in(event) if event else None
        if attempt and (gist := gist_of(tool, attempt)) is not None:
            if gist == gist_of(tool, approved) or rules.replay(rule, tool, attempt):
                return True
        elif decision.created_at > recently and not _runs_other_programs(attempt, approved):
            return True
    return False


def _runs_other_programs(one: Attempt | None, other: Attempt) -> bool:
    if not (one and one.footprint and other.footprint):
        return False
    programs = [{each.program for each in of.commands} for of in (one.footprint, other.footprint)]
    return programs[0] != programs[1]


def _with_events(decisions: DecisionQuerySet) -> Iterator[tuple[Decision, AuditEvent | None]]:
    """Newest first. A decision forgets its call's arguments, and the audit log keeps them."""
    batch = list(decisions[:AT_A_TIME])
    while batch:
        held = AuditEvent.objects.filter(run_id__in={d.run_id for d in batch}, action=TOOL_HELD)
        events = {event.detail.get("decision"): event for event in held}
        yield from ((decision, events.get(decision.pk)) for decision in batch)
        batch = list(decisions.filter(pk__lt=batch[-1].pk)[:AT_A_TIME])
