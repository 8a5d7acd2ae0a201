"""Narrowing hundreds of rules to the few that a call might match.

It is only there for speed: a rule that gets through is still checked in full. A set of rules is
a number here, with one bit for each.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from agentsettings.common.autonomy import Effect
from profiles.policy.rules.checks import ARGUMENT, Check
from profiles.policy.rules.facts import ARGUMENT_NAMES, MISSING, Facts
from profiles.policy.rules.rule import Condition, Rule


class Sieve:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        self._without_when = self._excusable = 0
        # For each argument that must be there, or "": subject -> needle -> rules.
        self._needles: dict[str, dict[str, dict[str, int]]] = {}
        # For each subject: one entry of an `unless` -> rules.
        excuses: dict[str, dict[Condition, int]] = defaultdict(lambda: defaultdict(int))
        self._to_excuse: dict[str, int] = defaultdict(int)
        for position, rule in enumerate(rules):
            bit = 1 << position
            self._add_needles(rule, bit)
            if rule.unless and rule.effect is not Effect.ALLOW and not _names_commands(rule.unless):
                self._excusable |= bit
                for entry in _entries(rule.unless):
                    excuses[_check_of(entry).subject][entry] |= bit
                    self._to_excuse[_check_of(entry).subject] |= bit
        self._excuses = {
            subject: [(_check_of(entry), bits) for entry, bits in entries.items()]
            for subject, entries in excuses.items()
        }

    def _add_needles(self, rule: Rule, bit: int) -> None:
        checks = [check for each in rule.when.by_subject.values() for check in each]
        if not checks:
            self._without_when |= bit
            return
        best = max(checks, key=lambda check: min(map(len, check.needles)))
        key = _first_part(best.subject.removeprefix(ARGUMENT))
        key = key if best.subject.startswith(ARGUMENT) and key not in {"*", ARGUMENT_NAMES} else ""
        needles = self._needles.setdefault(key, {}).setdefault(best.subject, {})
        for needle in best.needles:
            needles[needle] = needles.get(needle, 0) | bit

    def candidates(self, facts: Facts) -> Iterator[Rule]:
        bits = self._without_when | self._may_fit(facts)
        if bits & self._excusable:
            bits &= ~self._excused(facts, bits)
        while bits:
            yield self._rules[(bits & -bits).bit_length() - 1]
            bits &= bits - 1

    def _may_fit(self, facts: Facts) -> int:
        bits = 0
        for key in {"", *map(_first_part, facts.arguments)}:
            for subject, needles in self._needles.get(key, {}).items():
                if facts.values(subject) != MISSING:
                    text = facts.haystack(subject)
                    for needle in needles if text is None else filter(text.__contains__, needles):
                        bits |= needles[needle]
        return bits

    def _excused(self, facts: Facts, among: int) -> int:
        """The rules for which, in each subject, one entry of `unless` covers the whole call."""
        excused = among & self._excusable
        for subject, excuses in self._excuses.items():
            if waiting := excused & self._to_excuse[subject]:
                values = facts.values(subject)
                for check, bits in excuses:
                    if bits & waiting and all(v is not None and check.sure_of(v) for v in values):
                        waiting &= ~bits
                        if not waiting:
                            break
                excused &= ~waiting
        return excused


def _first_part(name: object) -> str:
    return str(name).partition(".")[0].casefold()


def _names_commands(condition: Condition) -> bool:
    return bool(condition.commands or condition.does)


def _check_of(entry: Condition) -> Check:
    [[check]] = entry.by_subject.values()
    return check


def _entries(condition: Condition) -> Iterator[Condition]:
    """Each entry as a condition of its own, so that rules which share one share its answer."""
    if any(path.startswith("!") for path in condition.paths):
        yield Condition(paths=condition.paths)
    else:
        yield from (Condition(paths=(path,)) for path in condition.paths)
    yield from (Condition(hosts=(host,)) for host in condition.hosts)
    for name, globs in condition.arguments:
        yield from (Condition(arguments=((name, (glob,)),)) for glob in globs)
    if condition.read_only_sql:
        yield Condition(read_only_sql=condition.read_only_sql)
