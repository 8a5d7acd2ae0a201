"""The one rule for "more access": what one side allows that the other does not.

Pages ask about what it finds, imports report it, and `task.create` refuses it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from agentsettings.common.autonomy import EFFECTS, Axis, Effect, Level
from capabilities.tools import Kind, Tier, Tool
from profiles.policy import grants
from profiles.policy.access import (
    GATED_NATIVE_TOOLS,
    Access,
    Limit,
    Verdict,
    decide,
    decide_native,
    natives_offered,
)
from profiles.policy.footprint import EDIT, READ, SHELL, WEB
from profiles.policy.listing import TOOL_SEARCH
from profiles.policy.rules import Rule, RuleSet, rule_gains
from profiles.policy.rules.ruleset import keys_of

ANY_CALLER = "*"
KINDS_OF_CALL = [
    Tool("ops calls", Tier.OPS),
    Tool("destructive calls", Tier.OPS, destructive=True),
    Tool("scaffold calls", Tier.SCAFFOLD),
    Tool("deploy calls", Tier.DEPLOY),
]


@dataclass(frozen=True)
class Audience:
    """Who may start a run under a profile."""

    enabled: bool
    launchable: bool
    people: frozenset[str] | None
    """None is every member."""
    callers: frozenset[str]
    givers: frozenset[str]
    """The profiles that may hand off to it."""


@dataclass(frozen=True)
class ToolChange:
    label: str
    before: Tool | None
    after: Tool
    script: str | None = None
    """The script that the call runs, if it runs one."""

    def eased(self) -> Iterator[str]:
        """A lower tier or a lost mark is a gain even if no verdict changes: fewer limits apply."""
        old, new, tiers = self.before, self.after, list(Tier)
        if old and tiers.index(new.tier) < tiers.index(old.tier):
            yield f"{self.label} in the {new.tier} tier, down from {old.tier}"
        if old and old.destructive and not new.destructive:
            yield f"{self.label}, no longer treated as destructive"
        if not new.masks_results and (old is None or old.masks_results):
            yield f"results from {new.server} with their credentials unmasked"


def gains(before: Access, after: Access, inventory: Iterable[Tool]) -> list[str]:
    """Everything `after` allows beyond `before`, worded for people. Empty unless it widens."""
    tools = [each for each in inventory if each.needs != TOOL_SEARCH]  # Those reach nothing new.
    natives = ((f"the CLI's own {name} tool", name) for name in after.native_tools)
    # A tool that is unavailable today is gained all the same.
    named = ((t.name, replace(t, unavailable="") if t.unavailable else t) for t in tools)
    spends_more = (
        after.ops_per_task > before.ops_per_task or after.ops_per_hour > before.ops_per_hour
    )
    return [
        *_loosened(named, partial(decide, before), partial(decide, after)),
        *_loosened(natives, partial(decide_native, before), partial(decide_native, after)),
        *_future_tools(before, after, [each for each in tools if each.kind is Kind.TOOL]),
        *_other_calls(before, after, tools),
        *_scripts(before, after),
        *_rules(before, after, tools),
        *after.skills.gains_over(before.skills),
        *sorted(after.memory - before.memory),
        *sorted(after.files - before.files),
        *(["a larger ops budget"] if spends_more else []),
        *after.restraints.gains_over(before.restraints),
    ]


def gains_in_kind(before: Access, after: Access) -> list[str]:
    """Gains by kind of call, ignoring grants, because autonomy also governs future grants."""
    natives = tuple(sorted(GATED_NATIVE_TOOLS))
    old, new = (replace(a, grants=(grants.FULL,), native_tools=natives) for a in (before, after))
    return gains(old, new, KINDS_OF_CALL)


def tool_gains(access: Access, changes: Iterable[ToolChange]) -> list[str]:
    """What an access that stays the same gains when the tools change."""

    def verdict(tool: Tool | None) -> Verdict:
        return decide(access, tool) if tool else Verdict(Effect.DENY, "there is no such tool")

    in_reach = (
        (change.label, change)
        for change in changes
        if change.script is None or access.scripts is None or change.script in access.scripts
    )
    return list(_loosened(in_reach, lambda c: verdict(c.before), lambda c: verdict(c.after)))


def newcomers(before: Audience, after: Audience) -> list[str]:
    """Whoever may run a profile, or delegate to it, gains all that it can do."""
    found = []
    if after.enabled and not before.enabled:
        found.append("runs, by being enabled")
    if after.launchable and not before.launchable:
        found.append("direct launches")
    if before.people is not None:
        people = ["every member"] if after.people is None else sorted(after.people - before.people)
        found += [f"runs by {person}" for person in people]
    ways = [
        ("delegated", before.callers, after.callers),
        ("handed off", before.givers, after.givers),
    ]
    for how, old, new in ways:
        for slug in sorted(() if ANY_CALLER in old else new - old):
            found.append(f"work {how} by {'any profile' if slug == ANY_CALLER else slug}")
    return found


def common_calls(one: Access, other: Access) -> Access:
    """`one`, narrowed to the calls that `other` allows as well."""
    both, granted = (one, other), frozenset(grant.lower() for grant in other.grants)
    scripts = [each.scripts for each in both if each.scripts is not None]

    def strictest(axis: Axis) -> Effect:
        effects = (each.overrides.get(axis, EFFECTS[each.autonomy][axis]) for each in both)
        return min(effects, key=list(Effect).index)

    return replace(
        one,
        limits=(*one.limits, *other.limits, Limit(other.grants_origin, granted)),
        autonomy=min(one.autonomy, other.autonomy, key=list(Level).index),
        # Only axes that are already overridden: an override's ask pauses, and a level's may not.
        overrides={axis: strictest(axis) for axis in {**one.overrides, **other.overrides}},
        native_tools=tuple(name for name in one.native_tools if name in other.native_tools),
        scripts=frozenset.intersection(*scripts) if scripts else None,
        switches=one.switches & other.switches,
        ops_per_task=min(one.ops_per_task, other.ops_per_task),
        ops_per_hour=min(one.ops_per_hour, other.ops_per_hour),
        rules=RuleSet(
            rule
            for rule in dict.fromkeys((*one.rules, *other.rules))
            if rule.effect is not Effect.ALLOW or all(rule in each.rules for each in both)
        ),
    )


def _loosened(
    subjects: Iterable[tuple[str, object]],
    before: Callable[..., Verdict],
    after: Callable[..., Verdict],
) -> Iterator[str]:
    for label, subject in subjects:
        old, new = before(subject).effect, after(subject).effect
        if new.exceeds(old):
            yield label if old is Effect.DENY else f"{label}, without asking"


def _future_tools(before: Access, after: Access, tools: Sequence[Tool]) -> Iterator[str]:
    """Gains from grants that match no tool today, but will once such a tool is added."""
    in_limits = sorted(grant for limit in after.limits for grant in limit.grants or ())
    for grant in grants.unmatched(grants.normalise([*after.grants, *in_limits]), tools):
        whole_server = f"{grant.partition('.')[0]}.*"
        wider = [] if whole_server == grants.BASELINE else [whole_server]
        candidates = [grant.lower(), *wider, grants.FULL]
        if not _holds(after, candidates):
            continue
        if not _holds(before, candidates):
            yield f"any future tool that {grant} covers"
        else:
            yield from (f"{kind}, under {grant}" for kind in _kinds_loosened(before, after))


def _kinds_loosened(before: Access, after: Access) -> Iterator[str]:
    old, new = (
        partial(decide, replace(a, grants=(grants.FULL,), limits=())) for a in (before, after)
    )
    return _loosened(((kind.name, kind) for kind in KINDS_OF_CALL), old, new)


def _holds(access: Access, candidates: list[str]) -> bool:
    return bool(access.first_held(candidates)) and not access.limit_against(candidates)


def _other_calls(before: Access, after: Access, tools: Sequence[Tool]) -> Iterator[str]:
    """Gains in a tool such as script.run, whose arguments decide each call's tier and mark."""
    old, new = partial(decide, before), partial(decide, after)
    for tool in tools:
        if not (tool.also_in and tool.tier.writes) or old(tool).effect is Effect.DENY:
            continue
        for tier in (tool.tier, *tool.also_in):
            label, call = f"{tool.name} in the {tier} tier", replace(tool, tier=tier, also_in=())
            if old(call).effect is not Effect.DENY:
                label, call = f"destructive calls to {label}", replace(call, destructive=True)
            yield from _loosened([(label, call)], old, new)


def _scripts(before: Access, after: Access) -> Iterator[str]:
    if before.scripts is None:
        return
    if after.scripts is None:
        yield "every script"
    else:
        yield from (f"the script {name}" for name in sorted(after.scripts - before.scripts))


def _rules(before: Access, after: Access, tools: Sequence[Tool]) -> list[str]:
    """Gains from looser rules, leaving out the rules that name only tools out of reach."""
    if before.rules == after.rules:
        return []
    natives = {f"native.{name}" for name in natives_offered(after)}
    out_of_reach = set() if SHELL in natives else {SHELL, READ, EDIT, WEB} - natives
    for tool in tools:
        is_denied = decide(after, replace(tool, unavailable="")).effect is Effect.DENY
        if is_denied and tool.kind is Kind.TOOL:
            out_of_reach.add(keys_of(tool)[0])

    def binding(rules: RuleSet) -> list[Rule]:
        """Both sets are already narrowed to their runs, so a rule's own scope no longer counts."""
        return [replace(r, project="", profile="") for r in rules if not r.keys <= out_of_reach]

    return rule_gains(binding(before.rules), binding(after.rules))
