"""What an agent may use, and the native tools, grants and rules that allow no more."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from agentsettings.common.autonomy import Effect
from capabilities.tools import Tier
from profiles.choices import NativeTool
from profiles.formats.claude.specifiers import CONDITIONS, NO_FETCHING, reached_by
from profiles.policy import grants
from profiles.policy.rules.rule import Approver

NOUNS = {"shell": "commands", "read": "files", "edit": "files", "web": "hosts"}
LOOSER_THAN = {Effect.DENY: {Effect.ASK, Effect.ALLOW}, Effect.ASK: {Effect.ALLOW}}
NO_WRITES = {"effect": "deny", "tools": ["native.edit"], "reason": "This profile edits no files."}
# Its own client would ask the person at the keyboard.
ASKING = {"effect": "ask", "approver": Approver.PERSON.value, "reason": "This profile asks first."}
DELEGATING = ["agent.list", "agent.delegate", "agent.await"]
CHECKOUT = "/**"

Rule = dict[str, Any]


class Step(NamedTuple):
    """An effect on some of a tool's calls, with the rule patterns that come closest to those."""

    effect: Effect
    narrow: str | None = None
    """Matches no other call, so it can excuse. With None, the step excuses nothing."""
    broad: str | None = None
    """Matches all of them, so it can stop. With None, the step stops every call."""


@dataclass(frozen=True)
class Limit:
    """Steps on one native tool. The last that matches a call decides it, and none means allow."""

    native: str
    steps: list[Step]

    @classmethod
    def only(cls, native: str, patterns: list[str], otherwise: Effect = Effect.DENY) -> "Limit":
        return cls(native, [Step(otherwise), *(Step(Effect.ALLOW, each) for each in patterns)])

    def conditions(self, effect: Effect) -> Iterator[tuple[list[str], list[str]]]:
        """`when` and `unless` for each rule. Rules have no order, so later steps are exceptions."""
        by_exceptions: dict[tuple[str, ...], list[str | None]] = {}
        excused: tuple[str, ...] = ()
        for step in reversed(self.steps):
            if step.effect is effect:
                by_exceptions.setdefault(excused, []).insert(0, step.broad)
            elif step.narrow and step.effect in LOOSER_THAN[effect]:
                excused = tuple(dict.fromkeys([step.narrow, *excused]))
        for unless, when in reversed(by_exceptions.items()):
            yield [] if None in when else list(filter(None, dict.fromkeys(when))), list(unless)

    @property
    def refuses_all(self) -> bool:
        return ([], []) in self.conditions(Effect.DENY)

    @property
    def refuses_the_rest(self) -> bool:
        return any(not when for when, _ in self.conditions(Effect.DENY))


@dataclass
class Reach:
    """It starts as everything. Every limit holds, so the order of the keys does not matter."""

    limits: list[Limit] = field(default_factory=list)
    only_searches_the_web: bool = False
    must_not_write: bool = False
    """The file forbids edits, and does not merely leave the edit tool out."""
    names_the_shell: bool = False
    lists_its_tools: bool = False
    has_floor: bool = True
    """Whether it inherits every server's tools that read."""
    asks_before_servers: bool = False
    grants: list[str] = field(default_factory=list)
    delegates_to: list[str] = field(default_factory=list)
    """Patterns for the slugs of profiles."""
    only_subagents: list[str] | None = None
    """The slugs that it is limited to, if a tool lets it delegate at all."""

    def shut(self, *natives: str) -> None:
        self.limits += (Limit.only(native, []) for native in natives)

    @property
    def natives(self) -> list[str]:
        shut = {limit.native for limit in self.limits if limit.refuses_all}
        if self.must_not_write:
            shut |= {"edit"} if self.names_the_shell else {"edit", "shell"}
        return [native for native in NativeTool.values if native not in shut]

    @property
    def allowlist(self) -> list[str]:
        granted = [*self.grants, *(DELEGATING if self.delegates_to else ())]
        # An empty allowlist would fall through to the workspace default.
        return [*(grants.FLOOR if self.has_floor else ()), *granted] or [grants.BASELINE]

    def rules(self, prefix: str) -> Iterator[Rule]:
        seen: Counter[str] = Counter()
        for name, rule in self._rules():
            seen[name] += 1
            yield rule | {"name": f"{prefix}-{name}" + (f"-{seen[name]}" if seen[name] > 1 else "")}

    def _rules(self) -> Iterator[tuple[str, Rule]]:
        natives = self.natives
        for limit in self.limits:
            if limit.native in reached_by(natives) and not limit.refuses_all:
                yield from _rules_of(limit)
        # `Bash(git log:*)` with no edit tool must not allow `git log > ~/.bashrc`.
        is_limited = any(each.native == "shell" and each.refuses_the_rest for each in self.limits)
        if "shell" in natives and "edit" not in natives and (is_limited or self.must_not_write):
            yield "shell-writes-denied", NO_WRITES
        if "web" in natives and self.only_searches_the_web:
            reason = "This profile searches the web, and fetches no page."
            rule = {"effect": "deny", "tools": ["native.web"], "reason": reason}
            yield "web-search-only", rule | {"when": NO_FETCHING}
        if self.asks_before_servers and self.has_floor:
            yield "servers-asks", ASKING | {"tools": [grants.TIER_GRANTS[Tier.READ]]}
        if self.delegates_to and "*" not in self.delegates_to:
            reason = _reason("delegates only to", self.delegates_to)
            rule = {"effect": "deny", "tools": ["agent.delegate"], "reason": reason}
            named = {"tasks.*.profile": self.delegates_to}
            yield "delegation-only", rule | {"unless": {"arguments": named}}


def _rules_of(limit: Limit) -> Iterator[tuple[str, Rule]]:
    key, noun = CONDITIONS[limit.native], NOUNS[limit.native]
    for effect in (Effect.DENY, Effect.ASK):
        for when, unless in limit.conditions(effect):
            rule: Rule = {"effect": effect.value, "tools": [f"native.{limit.native}"]}
            rule |= {
                side: {key: each} for side, each in [("when", when), ("unless", unless)] if each
            }
            if effect is Effect.ASK:
                name, rest = "asks", ASKING
            elif when:
                name, rest = "denied", {"reason": _reason(f"is denied these {noun}", when)}
            else:
                name, rest = "only", {"reason": _reason(f"is limited to these {noun}", unless)}
            yield f"{limit.native}-{name}", rule | rest


def _reason(what: str, patterns: list[str]) -> str:
    reason = f"This profile {what}: {', '.join(patterns)}."
    return reason if len(reason) <= 300 else f"{reason[:299]}…"
