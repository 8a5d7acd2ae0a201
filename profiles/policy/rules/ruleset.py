"""Finding the rules that a call matches. `decide` makes the verdict from what is found."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from agentsettings.common.autonomy import Effect
from capabilities.tools import Kind, Tool
from profiles.policy import grants
from profiles.policy.footprint import EDIT, OUTSIDE, READ, SHELL, WEB, Attempt, Command, Deed
from profiles.policy.native import is_the_clis_own, tool_named
from profiles.policy.rules.checks import COMMANDS, HOSTS, PATHS, Check, Fit
from profiles.policy.rules.facts import MISSING, Facts
from profiles.policy.rules.rule import EVERY_TOOL, NATIVE, STORED, Approver, Condition, Mode, Rule
from profiles.policy.rules.sieve import Sieve

MOST_INDEXES = 4096


class Watched(NamedTuple):
    name: str
    effect: Effect


class Hit(NamedTuple):
    """A deny or ask rule that a call matches, or may match once it runs."""

    rule: Rule
    is_sure: bool = True

    @property
    def effect(self) -> Effect:
        return self.rule.effect if self.is_sure else Effect.ASK

    @property
    def approver(self) -> Approver:
        """What a deny rule may cover is never left to the person."""
        if self.rule.effect is not Effect.ASK:
            return Approver.ADMIN
        return Approver.TEAM if self.rule.team else Approver(self.rule.approver)


@dataclass(frozen=True)
class Findings:
    hits: Sequence[Hit] = ()
    waiver: Rule | None = None
    """An allow rule, if such rules cover every part of the call."""
    watched: tuple[Watched, ...] = ()


NOTHING = Findings()


@dataclass(frozen=True, init=False)
class RuleSet:
    rules: tuple[Rule, ...]

    def __init__(self, rules: Iterable[Rule] = ()) -> None:
        object.__setattr__(self, "rules", tuple(rules))

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.rules)

    def __len__(self) -> int:
        return len(self.rules)

    def within(self, project: str = "", profile: str = "") -> "RuleSet":
        """The rules that bind a run in this project, under this profile."""
        return RuleSet(r for r in self if r.project in {"", project} and r.profile in {"", profile})

    def parses_sql(self, tool: Tool) -> bool:
        """Whether judging a call to this tool may take milliseconds."""
        return self._index(tool).parses_sql

    def find(self, tool: Tool, attempt: Attempt | None) -> Findings:
        """With no attempt, only the rules that hold for every call to the tool."""
        if not self.rules:
            return NOTHING
        index = self._index(tool)
        if attempt is None:
            return index.for_every_call
        facts = Facts(tool, attempt)
        rules, parts = list(index.sieve.candidates(facts)), _parts_of(facts)
        if not (rules or parts):
            return NOTHING
        hits = list(_hits(rules, facts))
        for part in parts:
            # A rule that names the shell has seen these paths and hosts already.
            others = self._index(part.tool).sieve.candidates(part)
            hits += _hits((rule for rule in others if not rule.names(SHELL)), part)
        watched = [Watched(h.rule.name, h.effect) for h in hits if h.rule.mode is Mode.WATCH]
        allows = [rule for rule in rules if rule.effect is Effect.ALLOW]
        for rule in (rule for rule in allows if rule.mode is Mode.WATCH):
            if any(_allows(rule, facts, command) for command in _commands_to_allow(facts)):
                watched.append(Watched(rule.name, Effect.ALLOW))
        return Findings(
            [hit for hit in hits if hit.rule.mode is Mode.ENFORCE],
            self._waiver([r for r in allows if r.mode is Mode.ENFORCE], facts, parts),
            tuple(dict.fromkeys(watched)),
        )

    def _waiver(self, rules: list[Rule], facts: Facts, parts: list[Facts]) -> Rule | None:
        """Each command needs a rule of its own, and so do the files that the commands write."""
        if not rules:
            return None
        used = []
        for command in _commands_to_allow(facts):
            if not (rule := next((r for r in rules if _allows(r, facts, command)), None)):
                return None
            used.append(rule)
        covers_writes = any(rule.allows_writes for rule in used)
        for edits in (part for part in parts if part.tool.name == EDIT and not covers_writes):
            if not self.find(edits.tool, Attempt({}, edits.footprint)).waiver:
                return None
        return used[0]

    def _index(self, tool: Tool) -> "_Index":
        key = (tool.name, tool.tier, tool.kind, tool.destructive, tool.native)
        if (index := self._by_tool.get(key)) is None:
            if len(self._by_tool) >= MOST_INDEXES:  # An agent can make up outside tools' names.
                self._by_tool.clear()
            named = self._named.intersection(keys_of(tool))
            if (alike := (named, tool.destructive)) not in self._by_keys:
                rules = [r for r in self if r.mode is not Mode.OFF and not r.keys.isdisjoint(named)]
                self._by_keys[alike] = _Index(rules, tool.destructive)
            index = self._by_tool[key] = self._by_keys[alike]
        return index

    @cached_property
    def _named(self) -> frozenset[str]:
        return frozenset(key for rule in self for key in rule.keys)

    @cached_property
    def _by_tool(self) -> dict[tuple[Any, ...], "_Index"]:
        return {}

    @cached_property
    def _by_keys(self) -> dict[tuple[frozenset[str], bool], "_Index"]:
        """Tools that the same rules name share one index."""
        return {}


def replay(rule: Rule, tool: Tool, attempt: Attempt) -> Effect | None:
    """What this rule would do to the call if it were enforced. None if it has no say."""
    found = _alone(rule).find(tool, attempt)
    if found.hits:
        return Effect.DENY if any(h.effect is Effect.DENY for h in found.hits) else Effect.ASK
    return Effect.ALLOW if found.waiver else None


@lru_cache(maxsize=8)
def _alone(rule: Rule) -> RuleSet:
    return RuleSet([replace(rule, mode=Mode.ENFORCE)])


def keys_of(tool: Tool) -> list[str]:
    """The entries of a rule's `tools` that would name this tool."""
    name, server = tool.name.lower(), tool.server
    if is_the_clis_own(tool):
        its_server = ".".join(name.split(".")[:2])
        return [name, f"{its_server}.*", f"{server}.*", EVERY_TOOL]
    mark = STORED if server in {NATIVE, OUTSIDE} else ""
    exact = [mark + name] if tool.kind is Kind.TOOL else []
    return [*exact, f"{mark}{server}.*", grants.TIER_GRANTS[tool.tier], grants.FULL, EVERY_TOOL]


@dataclass
class _Index:
    """The rules that name one tool."""

    rules: list[Rule]
    is_destructive: bool

    @cached_property
    def sieve(self) -> Sieve:
        return Sieve(self.rules)

    @cached_property
    def parses_sql(self) -> bool:
        return any(rule.when.read_only_sql or rule.unless.read_only_sql for rule in self.rules)

    @cached_property
    def for_every_call(self) -> Findings:
        def always_holds(when: Condition) -> bool:
            if self.is_destructive and Deed.DESTRUCTIVE_TOOL in when.does:
                return not replace(when, does=())
            return not when

        enforced = (rule for rule in self.rules if rule.mode is Mode.ENFORCE)
        rules = [rule for rule in enforced if always_holds(rule.when) and not rule.unless]
        return Findings(
            [Hit(rule) for rule in rules if rule.effect is not Effect.ALLOW],
            next((rule for rule in rules if rule.effect is Effect.ALLOW), None),
        )


def _hits(rules: Iterable[Rule], facts: Facts) -> Iterator[Hit]:
    for rule in rules:
        if rule.effect is not Effect.ALLOW and (fit := _stops(rule, facts)):
            yield Hit(rule, fit is Fit.YES)


def _stops(rule: Rule, facts: Facts) -> Fit:
    """Whether some part of the call fits `when`, and `unless` does not excuse that part."""
    when, unless = rule.when.by_subject, rule.unless.by_subject
    fitting: dict[str, list[tuple[Any, Fit]]] = {}
    for subject, checks in when.items():
        values = [(v, fit) for v in facts.values(subject) if (fit := _fit(checks, v))]
        if not values:
            return Fit.NO
        fitting[subject] = values
    overall = min((max(fit for _, fit in each) for each in fitting.values()), default=Fit.YES)
    if not unless:
        return overall
    unexcused = Fit.NO
    for subject, checks in unless.items():
        for value, fit in fitting.get(subject) or _to_excuse(subject, facts, rule):
            if fit > unexcused and not _is_sure(checks, value):
                unexcused = fit
    return min(overall, unexcused)


def _to_excuse(subject: str, facts: Facts, rule: Rule) -> list[tuple[Any, Fit]]:
    if subject == COMMANDS:
        return [(command, Fit.YES) for command in _commands_to_allow(facts)]
    values = facts.values(subject)
    # `ls` breaks no rule about hosts. A `curl` that the rule names must show where it goes.
    is_about_places = not rule.when and rule.unless.by_subject.keys() <= {PATHS, HOSTS}
    if is_about_places and values == MISSING and facts.is_shell:
        return []
    return [(value, Fit.YES) for value in values]


def _allows(rule: Rule, facts: Facts, command: Command | None) -> bool:
    """Whether all of the call surely fits `when`, and none of it may fit `unless`."""

    def values(subject: str) -> Sequence[Any]:
        return [command] if subject == COMMANDS else facts.values(subject)

    for subject, checks in rule.when.by_subject.items():
        if not all(_is_sure(checks, value) for value in values(subject)):
            return False
    unless = rule.unless.by_subject.items()
    return not unless or not all(any(_fit(checks, v) for v in values(s)) for s, checks in unless)


def _commands_to_allow(facts: Facts) -> Sequence[Command | None]:
    return [c for c in facts.values(COMMANDS) if not (c and c.is_wrapper)] or MISSING


def _fit(checks: list[Check], value: Any) -> Fit:
    return Fit.NO if value is None else min(check.fits(value) for check in checks)


def _is_sure(checks: list[Check], value: Any) -> bool:
    return value is not None and all(check.sure_of(value) for check in checks)


def _parts_of(facts: Facts) -> list[Facts]:
    """What a command line reads, writes and fetches, as calls to the tools that do only that."""
    if facts.footprint is None or not facts.is_shell:
        return []
    whole = facts.footprint
    blank = replace(whole, commands=(), reads=(), writes=(), hosts=())
    parts = {
        READ: replace(blank, reads=whole.reads),
        EDIT: replace(blank, writes=whole.writes),
        WEB: replace(blank, hosts=whole.hosts),
    }
    return [Facts(tool_named(n), Attempt({}, part)) for n, part in parts.items() if part != blank]
