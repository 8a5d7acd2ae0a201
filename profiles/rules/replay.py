"""What a rule would have said to the calls in the audit log, before anybody depends on it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from time import monotonic
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from agentsettings.workspaces import above
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.audit_search import CLOCK_SLACK, REACH, STORED_AT
from agentsettings.workspaces.models import AuditEvent, Workspace
from agentsettings.workspaces.models.audit import TOOL_CALLED, TOOL_HELD, WENT_AHEAD, Outcome
from capabilities.inventory import inventory_of
from capabilities.tools import Tier, Tool
from profiles.models import StoredRule
from profiles.policy import Attempt, native, rules
from profiles.policy.footprint import OUTSIDE, SHELL
from profiles.policy.rules.ruleset import keys_of
from profiles.rules.services import rule_drafted

DAYS = 30
MOST_CALLS, MOST_SECONDS = 20_000, 5
AT_A_TIME, EXAMPLES = 500, 10
MOST_NAMED_TOOLS = 500
NATIVE = Q(target__startswith="native.") | Q(target__startswith=f"{OUTSIDE}.")
# A call that was approved gets a second row when it is made.
CALLS = Q(action=TOOL_CALLED) | (Q(action=TOOL_HELD) & ~Q(outcome=Outcome.APPROVED))


@dataclass
class Replay:
    examined: int = 0
    """Calls in the rule's scope, to tools that it could apply to."""
    matched: int = 0
    went_ahead: int = 0
    """Those of the matched that were made at the time."""
    unjudged: int = 0
    """Calls whose arguments the log does not hold whole."""
    people: Counter[str] = field(default_factory=Counter)
    examples: list[AuditEvent] = field(default_factory=list)
    """The newest matches."""
    stopped_early: bool = False
    """The log was too long, so the oldest of the 30 days' calls were not examined."""

    def count(self, event: AuditEvent) -> None:
        self.matched += 1
        self.went_ahead += event.outcome in WENT_AHEAD
        self.people[event.actor] += 1
        if len(self.examples) < EXAMPLES:
            self.examples.append(event)


def replay(actor: Actor, values: Mapping[str, Any]) -> Replay:
    """As if the rule were enforced, whatever its mode. Its name may be left out, or be taken."""
    actor.require(Right.MANAGE)  # As reading the audit log does.
    return replay_of(rule_drafted(actor, {**values, "name": values.get("name") or "draft"}))


def replay_of(draft: StoredRule) -> Replay:
    rule, tools = draft.as_rule(), inventory_of(draft.workspace).by_name()
    calls, is_cut = recent_calls(draft.workspace)
    found, deadline = Replay(stopped_early=is_cut), monotonic() + MOST_SECONDS
    for read, (event, is_in_scope) in enumerate(_walk(_narrowed(calls, draft, tools), draft)):
        if read == MOST_CALLS or monotonic() > deadline:
            found.stopped_early = True
            break
        if not is_in_scope:
            continue
        found.examined += 1
        attempt = attempt_in(event)
        if attempt is None and (rule.when or rule.unless):
            found.unjudged += 1
        elif rules.replay(rule, tool_of(event, tools), attempt or Attempt()):
            found.count(event)
    return found


def recent_calls(workspace: Workspace) -> tuple[QuerySet[AuditEvent], bool]:
    """The last 30 days' calls among the log's newest events, and whether that cuts any off."""
    since = timezone.now() - timedelta(days=DAYS)
    calls = workspace.audit_events.filter(CALLS, created_at__gte=since)
    horizon = workspace.audit_events.values_list("id", STORED_AT)[REACH:].first()
    if horizon is None:
        return calls, False
    return calls.filter(id__gt=horizon[0]), horizon[1] >= since - CLOCK_SLACK


def _narrowed(
    calls: QuerySet[AuditEvent], draft: StoredRule, tools: dict[str, Tool]
) -> QuerySet[AuditEvent]:
    """Lets the database skip other tools' calls, which would use up the replay's allowance."""
    if draft.profile_id:
        calls = calls.filter(profile_id=draft.profile_id)
    keys = draft.as_rule().keys
    named = [name for name, tool in tools.items() if not keys.isdisjoint(keys_of(tool))]
    if "*" in keys or len(named) > MOST_NAMED_TOOLS:
        return calls
    names_native = any(key.startswith(("native.", f"{OUTSIDE}.")) for key in keys)
    return calls.filter(Q(target__in=named) | (NATIVE if names_native else Q()))


def _walk(calls: QuerySet[AuditEvent], draft: StoredRule) -> Iterator[tuple[AuditEvent, bool]]:
    """Newest first, each with whether it counts. Repeats of a call that is held do not."""
    decisions = set()
    batch = list(calls[:AT_A_TIME])
    while batch:
        run_ids = {event.run_id or 0 for event in batch} if draft.project_id else ()
        projects = above.contents.projects_of_runs(draft.workspace, run_ids)
        for event in batch:
            decision = event.detail.get("decision") if event.action == TOOL_HELD else None
            is_elsewhere = projects.get(event.run_id or 0) != draft.project_id
            yield event, not (is_elsewhere or (decision and decision in decisions))
            decisions.add(decision)
        batch = list(calls.filter(id__lt=batch[-1].pk)[:AT_A_TIME])


def tool_of(event: AuditEvent, tools: dict[str, Tool]) -> Tool:
    if event.target in tools and "footprint" not in event.detail:
        return tools[event.target]
    try:
        return native.tool_named(event.target)
    except ValueError:  # It has been removed, or never existed.
        return Tool(event.target, Tier.OPS)


def attempt_in(event: AuditEvent) -> Attempt | None:
    """None if the arguments were withheld or cut short, and no footprint makes up for them."""
    detail, arguments = event.detail, event.detail.get("arguments")
    whole = arguments if isinstance(arguments, dict) and set(arguments) != {"withheld"} else None
    if "footprint" not in detail:
        # Only the agent's machine could say what a command would do.
        return None if whole is None or event.target == SHELL else Attempt(whole)
    try:
        return Attempt(whole or {}, native.footprint_from_json(detail["footprint"]))
    except ValueError:
        return None
