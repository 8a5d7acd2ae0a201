"""A resolved profile, and its verdict on a call."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from agentsettings.common.autonomy import EFFECTS, Axis, Effect, Level
from capabilities.tools import Kind, Tier, Tool
from profiles.policy import grants
from profiles.policy.footprint import OUTSIDE, Attempt
from profiles.policy.native import is_the_clis_own, tool_named
from profiles.policy.rules import Approver, RuleSet, Watched
from profiles.policy.rules.ruleset import Findings, Hit
from profiles.policy.skills import SkillAccess

FIXED_PER_TASK = {Tier.SCAFFOLD: 5, Tier.DEPLOY: 3}
GATED_NATIVE_TOOLS = {"edit", "shell"}
# Grants say nothing of these, such as a CLI's to-do list. Only rules can stop them.
UNGRANTED_NATIVE_TOOLS = {"other", OUTSIDE}
RUN_FILES = "run files, which a judge has none of"
BESIDE_AGENT = "runs beside the agent, so only in runs whose launcher starts its server"


@dataclass(frozen=True)
class Restraints:
    """What holds a run back, apart from verdicts. A key says what easing that one would gain."""

    ceilings: Mapping[str, float] = field(default_factory=dict)
    """Limits, which are eased by raising them. One that is absent is no limit."""
    requirements: Mapping[str, float] = field(default_factory=dict)
    """Review, checks and where it must run, each with its pass mark if it has one."""

    def gains_over(self, before: "Restraints") -> Iterator[str]:
        for gain, most in before.ceilings.items():
            if gain not in self.ceilings or self.ceilings[gain] > most:
                yield gain
        for gain, mark in before.requirements.items():
            if gain not in self.requirements or self.requirements[gain] < mark:
                yield gain


@dataclass(frozen=True)
class Limit:
    """The grants and native tools that an overlay keeps. None keeps them all."""

    origin: str
    grants: frozenset[str] | None = None
    native_tools: frozenset[str] | None = None


@dataclass(frozen=True)
class Access:
    """A profile with everything it inherits filled in. The defaults are the floor."""

    grants: tuple[str, ...] = grants.FLOOR
    grants_origin: str = "the built-in floor"
    autonomy: Level = Level.SUPERVISED
    autonomy_origin: str = "workspace"
    overrides: Mapping[Axis, Effect] = field(default_factory=dict)
    override_origins: Mapping[Axis, str] = field(default_factory=dict)
    interactive_approvals: bool = False
    native_tools: tuple[str, ...] = ("read",)
    scripts: frozenset[str] | None = None
    """None is every script."""
    skills: SkillAccess = field(default_factory=SkillAccess)
    memory: frozenset[str] = frozenset()
    """What memory the profile reaches, each entry worded for people."""
    files: frozenset[str] = frozenset()
    """What it may do with each root of its run files, worded likewise."""
    switches: frozenset[str] = frozenset({RUN_FILES})
    """The switches that are on. A tool names the one that it requires in `Tool.needs`."""
    relayed: frozenset[str] | None = None
    """The servers that the run's launcher has started. None if no particular run is judged."""
    ops_per_task: int = 10
    ops_per_hour: int = 30
    limits: tuple[Limit, ...] = ()
    restraints: Restraints = field(default_factory=Restraints)
    rules: RuleSet = field(default_factory=RuleSet)
    """Those that bind this profile in this project."""
    paused: str = ""
    """Why the workspace is paused, if it is."""

    @cached_property
    def _granted(self) -> frozenset[str]:
        return frozenset(grant.lower() for grant in self.grants) | {grants.BASELINE}

    def first_held(self, candidates: Iterable[str]) -> str | None:
        return next((grant for grant in candidates if grant in self._granted), None)

    def limit_against(self, candidates: Collection[str]) -> Limit | None:
        """The first limit that keeps none of these grants. No limit removes the baseline."""
        if grants.BASELINE in candidates:
            return None
        narrowing = ((limit, limit.grants) for limit in self.limits if limit.grants is not None)
        return next((limit for limit, held in narrowing if held.isdisjoint(candidates)), None)


@dataclass(frozen=True)
class Verdict:
    effect: Effect
    rule: str
    """What decided, worded for the audit log and the effective-access view."""
    remedy: str = ""
    """What would change a denial."""
    pauses: bool = True
    """Whether an ask waits for the answer. If not, the call is refused until it is approved."""
    rule_name: str = ""
    """The rule that decided, if one did."""
    approver: Approver = Approver.ADMIN
    """Who may answer an ask."""
    teams: tuple[str, ...] = ()
    """Those that rules ask. A member must be in them all, and nobody may answer for themselves."""
    by_level: bool = False
    """Only the autonomy level asks, so an allow rule could waive it."""
    by_rule: bool = False
    """A rule or a doubt asks about this very call, so no earlier approval covers it."""
    watched: tuple[Watched, ...] = ()
    """What each watched rule would have done."""


def decide(access: Access, tool: Tool, attempt: Attempt | None = None) -> Verdict:
    """The verdict on a call. With no attempt, the best that a call to the tool can hope for.

    A pause refuses calls but hides no tool, so that no client has to list them again.
    """
    if attempt and access.paused:
        why = f"the workspace is paused: {access.paused}"
        return Verdict(Effect.DENY, why, "Stop working. An admin can lift the pause.")
    verdict = _by_native(access, tool.native) if is_the_clis_own(tool) else _by_grant(access, tool)
    if verdict.effect is Effect.DENY:
        return verdict
    found = access.rules.find(tool, attempt)
    doubts = attempt.footprint.doubts if attempt and attempt.footprint else ()
    verdict = _by_rules(verdict, found, doubts, is_native=is_the_clis_own(tool))
    return replace(verdict, watched=found.watched) if found.watched else verdict


def decide_native(access: Access, name: str) -> Verdict:
    """`decide` for one of the CLI's own tools, by the name that profiles use, such as `shell`."""
    return decide(access, tool_named(f"native.{name}"))


def offered(access: Access, tools: Iterable[Tool]) -> list[Tool]:
    """The tools that a run is shown: those it may call, at once or after asking."""
    return [tool for tool in tools if decide(access, tool).effect is not Effect.DENY]


def natives_offered(access: Access) -> list[str]:
    return [n for n in access.native_tools if decide_native(access, n).effect is not Effect.DENY]


def _by_rules(
    granted: Verdict, found: Findings, doubts: tuple[str, ...], *, is_native: bool
) -> Verdict:
    """The strictest match wins. An allow rule counts only when nothing else has a word to say."""
    if found.hits:
        hit = min(found.hits, key=_strictest_first)
        verdict = Verdict(hit.effect, _worded(hit), hit.rule.reason, rule_name=hit.rule.name)
        approver = hit.approver
    elif doubts:
        verdict = Verdict(Effect.ASK, f"it cannot be checked: {doubts[0]}")
        approver = Approver.PERSON
    elif found.waiver and granted.by_level:
        name = found.waiver.name
        return Verdict(Effect.ALLOW, f"the rule {name} allows it", rule_name=name)
    else:
        return granted
    if verdict.effect is Effect.DENY:
        return verdict
    # A rule never hands an admin's decision to the person. A level's ask about a native tool
    # is already theirs, at the CLI's own prompt. A team may answer any ask of the level's.
    answers_level = is_native or found.waiver or approver is Approver.TEAM
    if granted.effect is Effect.ASK and not (granted.by_level and answers_level):
        approver = Approver.ADMIN
    teams = sorted({each.rule.team for each in found.hits} - {""})
    return replace(verdict, approver=approver, teams=tuple(teams), by_rule=True)


def _strictest_first(hit: Hit) -> tuple[int, ...]:
    return hit.effect is not Effect.DENY, -list(Approver).index(hit.approver), not hit.is_sure


def _worded(hit: Hit) -> str:
    if not hit.is_sure:
        return f"the rule {hit.rule.name} may apply, which cannot be told before the call runs"
    return f"the rule {hit.rule.name} says {hit.effect}"


def _by_grant(access: Access, tool: Tool) -> Verdict:
    candidates = grants.covering(tool)
    grant = access.first_held(candidates)
    if grant is None:
        narrowest = tool.name if tool.kind is Kind.TOOL else candidates[0]
        or_tier = "" if tool.named_only else f" or {grants.TIER_GRANTS[tool.tier]}"
        return Verdict(
            Effect.DENY,
            f"not granted by {access.grants_origin}",
            f"An admin can add {narrowest}{or_tier} to the profile's capability allowlist.",
        )
    if limit := access.limit_against(candidates):
        return Verdict(Effect.DENY, f"left out by {limit.origin}", f"Add it to {limit.origin}.")
    if tool.needs and tool.needs not in access.switches:
        return Verdict(Effect.DENY, f"needs {tool.needs}")
    if tool.unavailable:
        return Verdict(Effect.DENY, tool.unavailable, "An admin can see to it on the MCPs tab.")
    granted = f"{grant} from {access.grants_origin}"
    if tool.beside_agent:
        if access.relayed is None:
            granted += f"; {BESIDE_AGENT}"
        elif tool.server not in access.relayed:
            return Verdict(Effect.DENY, BESIDE_AGENT, "Start a new run with `agentsettings run`.")
    return (_as_destructive if tool.destructive else _by_tier)(access, tool, granted)


def _by_native(access: Access, name: str) -> Verdict:
    if name in UNGRANTED_NATIVE_TOOLS:
        return Verdict(Effect.ALLOW, "no rule stops it")
    if name not in access.native_tools:
        return Verdict(Effect.DENY, "not among the profile's native tools")
    for limit in access.limits:
        if limit.native_tools is not None and name not in limit.native_tools:
            return Verdict(Effect.DENY, f"left out by {limit.origin}")
    if name in GATED_NATIVE_TOOLS:
        return _by_autonomy(access, Axis.NATIVE, "native tool")
    return Verdict(Effect.ALLOW, "native tool")


def _by_tier(access: Access, tool: Tool, granted: str) -> Verdict:
    if tool.tier is Tier.BASELINE:
        return Verdict(Effect.ALLOW, "baseline, which always applies")
    if tool.tier is Tier.READ:
        return Verdict(Effect.ALLOW, granted)
    if tool.tier is Tier.DEPLOY:
        if access.autonomy is Level.OBSERVE:
            return _by_level(access, Effect.DENY, "deploy", granted)
        return Verdict(Effect.ASK, f"{granted}; deploy calls always wait for a person")
    return _by_autonomy(access, Axis.SCAFFOLD if tool.tier is Tier.SCAFFOLD else Axis.OPS, granted)


def _as_destructive(access: Access, tool: Tool, granted: str) -> Verdict:
    """The strictest axis that applies. For an ops call, ops applies only if it is overridden."""
    verdicts = [_by_autonomy(access, Axis.DESTRUCTIVE, granted)]
    if tool.tier in {Tier.SCAFFOLD, Tier.DEPLOY}:
        verdicts.insert(0, _by_tier(access, tool, granted))
    elif Axis.OPS in access.overrides:  # Tightening ops tightens destructive calls too.
        verdicts.append(_by_autonomy(access, Axis.OPS, granted))
    return min(verdicts, key=lambda v: (list(Effect).index(v.effect), not v.pauses, v.by_level))


def _by_autonomy(access: Access, axis: Axis, granted: str) -> Verdict:
    if override := access.overrides.get(axis):
        origin = access.override_origins.get(axis, "profile")
        rule = f"{granted}; the {axis} override says {override} (set on the {origin})"
        return Verdict(override, rule, f"An admin can change the {origin}'s {axis} override.")
    return _by_level(access, EFFECTS[access.autonomy][axis], axis, granted)


def _by_level(access: Access, effect: Effect, kind: str, granted: str) -> Verdict:
    level = f"{access.autonomy} autonomy ({access.autonomy_origin})"
    return Verdict(
        effect,
        f"{granted}; {level} says {effect} for {kind}",
        "An admin can raise the autonomy level.",
        pauses=effect is not Effect.ASK or access.interactive_approvals,
        by_level=effect is Effect.ASK,
    )
