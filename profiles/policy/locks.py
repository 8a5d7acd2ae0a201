"""What an operating system's sandbox can hold of a run's rules.

A sandbox knows files and hosts, but not commands or arguments, and it cannot ask. So it gets the
enforced deny rules that name only paths, or only hosts.
"""

from collections.abc import Iterable, Iterator, Sequence

from typing_extensions import TypedDict

from agentsettings.common.autonomy import Effect
from profiles.policy.footprint import EDIT, READ, SHELL, WEB
from profiles.policy.rules import Condition, Mode, Rule
from profiles.policy.rules.checks import Hosts
from profiles.policy.starter import STARTER_RULES

EVERY_HOST = "*"
# "Nothing but src/" cannot lock the whole disk, where the programs are.
WHOLE_CHECKOUT = "/**"


class Denial(TypedDict):
    rule: str
    patterns: list[str]
    exceptions: list[str]
    is_starter: bool
    """Every workspace begins with it, so it must not get in the way of ordinary work."""


class Locks(TypedDict):
    unreadable: list[Denial]
    unwritable: list[Denial]
    unreachable: list[Denial]
    """A list of hosts denies `EVERY_HOST`, with those as its exceptions."""


NO_LOCKS = Locks(unreadable=[], unwritable=[], unreachable=[])


def locks_of(rules: Iterable[Rule]) -> Locks:
    denying = [rule for rule in rules if rule.effect is Effect.DENY and rule.mode is Mode.ENFORCE]

    def over(tool: str) -> list[Rule]:
        return [rule for rule in denying if rule.names(tool) or rule.names(SHELL)]

    return Locks(
        unreadable=[denial for rule in over(READ) for denial in _denied_paths(rule)],
        unwritable=[denial for rule in over(EDIT) for denial in _denied_paths(rule)],
        unreachable=[denial for rule in over(WEB) for denial in _denied_hosts(rule)],
    )


def goes_beyond_starter(locks: Locks) -> bool:
    denials = [*locks["unreadable"], *locks["unwritable"], *locks["unreachable"]]
    return not all(denial["is_starter"] for denial in denials)


def rule_against_host(denials: Sequence[Denial], host: str) -> str | None:
    for denial in denials:
        if Hosts(denial["patterns"]).fits(host) and not Hosts(denial["exceptions"]).sure_of(host):
            return denial["rule"]
    return None


def _denied_paths(rule: Rule) -> Iterator[Denial]:
    """What an admin has added to a starter rule becomes a denial of its own."""
    parts = (rule.when, rule.unless)
    if not any(parts) or any(part != Condition(paths=part.paths) for part in parts):
        return
    given = {path for each in STARTER_RULES if each.name == rule.name for path in each.when.paths}
    for is_starter in (True, False):
        patterns = [
            path
            for path in rule.when.paths or [WHOLE_CHECKOUT]
            if path.startswith("!") or (path in given) == is_starter
        ]
        if not all(path.startswith("!") for path in patterns):
            exceptions = list(rule.unless.paths)
            yield Denial(
                rule=rule.name, patterns=patterns, exceptions=exceptions, is_starter=is_starter
            )


def _denied_hosts(rule: Rule) -> Iterator[Denial]:
    parts = (rule.when, rule.unless)
    if any(parts) and all(part == Condition(hosts=part.hosts) for part in parts):
        patterns, exceptions = list(rule.when.hosts or [EVERY_HOST]), list(rule.unless.hosts)
        yield Denial(rule=rule.name, patterns=patterns, exceptions=exceptions, is_starter=False)
