"""A resolved profile, and its verdict on a call."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from agentsettings.common.autonomy import EFFECTS, Axis, Effect, Level
from capabilities.tools import Kind, Tier, Tool
from profiles.policy import grants
from profiles.policy.skills import SkillAccess

FIXED_PER_TASK = {Tier.SCAFFOLD: 5, Tier.DEPLOY: 3}
GATED_NATIVE_TOOLS = {"edit", "shell"}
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


def decide(access: Access, tool: Tool) -> Verdict:
    candidates = grants.covering(tool)
    grant = access.first_held(candidates)
    if grant is None:
        narrowest = tool.name if tool.kind is Kind.TOOL else candidates[0]
        return Verdict(
            Effect.DENY,
            f"not granted by {access.grants_origin}",
            f"An admin can add {narrowest} or {grants.TIER_GRANTS[tool.tier]} "
            "to the profile's capability allowlist.",
        )
    if limit := access.limit_against(candidates):
        return Verdict(Effect.DENY, f"left out by {limit.origin}", f"Add it to {limit.origin}.")
    if tool.needs and tool.needs not in access.switches:
        return Verdict(Effect.DENY, f"needs {tool.needs}")
    if tool.unavailable:
        return Verdict(Effect.DENY, tool.unavailable, "An admin can see to it on the MCPs tab.")
    if tool.native:
        return decide_native(access, tool.native)
    granted = f"{grant} from {access.grants_origin}"
    if tool.beside_agent:
        if access.relayed is None:
            granted += f"; {BESIDE_AGENT}"
        elif tool.server not in access.relayed:
            return Verdict(Effect.DENY, BESIDE_AGENT, "Start a new run with `agentsettings run`.")
    return (_as_destructive if tool.destructive else _by_tier)(access, tool, granted)


def decide_native(access: Access, name: str) -> Verdict:
    """The verdict on one of the CLI's own tools, which the launcher enforces."""
    if name not in access.native_tools:
        return Verdict(Effect.DENY, "not among the profile's native tools")
    for limit in access.limits:
        if limit.native_tools is not None and name not in limit.native_tools:
            return Verdict(Effect.DENY, f"left out by {limit.origin}")
    if name in GATED_NATIVE_TOOLS:
        return _by_autonomy(access, Axis.NATIVE, "native tool")
    return Verdict(Effect.ALLOW, "native tool")


def offered(access: Access, tools: Iterable[Tool]) -> list[Tool]:
    """The tools that a run is shown: those it may call, at once or after asking."""
    return [tool for tool in tools if decide(access, tool).effect is not Effect.DENY]


def natives_offered(access: Access) -> list[str]:
    return [n for n in access.native_tools if decide_native(access, n).effect is not Effect.DENY]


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
    return min(verdicts, key=lambda each: (list(Effect).index(each.effect), not each.pauses))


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
    )
