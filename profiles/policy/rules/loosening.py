"""Which changes to rules let a run do more. Where that cannot be told, it counts as more."""

from collections.abc import Iterable, Iterator, Sequence

from agentsettings.common.autonomy import Effect
from profiles.policy import grants
from profiles.policy.footprint import OUTSIDE, SHELL
from profiles.policy.rules.rule import EVERY_TOOL, NATIVE, Approver, Condition, Mode, Rule


def rule_gains(before: Iterable[Rule], after: Iterable[Rule]) -> list[str]:
    """Worded for people, to follow "would gain". Empty for a change that only tightens."""
    old, new = ([rule for rule in each if rule.mode is Mode.ENFORCE] for each in (before, after))
    return [] if old == new else list(dict.fromkeys(_gains(old, new)))


def _gains(old: list[Rule], new: list[Rule]) -> Iterator[str]:
    kept = set(old) & set(new)
    for rule in (rule for rule in old if rule not in kept and rule.effect is not Effect.ALLOW):
        heirs = [each for each in new if _takes_in(each, rule) and each.effect is not Effect.ALLOW]
        as_strict = [each for each in heirs if not each.effect.exceeds(rule.effect)]
        stopped = "refuses" if rule.effect is Effect.DENY else "asks about"
        if not heirs:
            yield f"calls that the rule {rule.name} {stopped}"
        elif not as_strict:
            yield f"calls that the rule {rule.name} refuses, by asking"
        elif not any(_is_as_hard_to_pass(each, rule) for each in as_strict):
            who = f"the team {rule.team}" if rule.team else "an admin"
            yield f"calls that the rule {rule.name} asks about, without {who}"
    # A team also answers in an admin's place when the autonomy level asks about the same call.
    for rule in (rule for rule in new if rule not in kept and rule.team):
        if not any(each.team == rule.team and _takes_in(each, rule) for each in old):
            yield f"calls that the rule {rule.name} asks about, if the team {rule.team} approves"
    for rule in (rule for rule in new if rule not in kept and rule.effect is Effect.ALLOW):
        if not any(each.effect is Effect.ALLOW and _takes_in(each, rule) for each in old):
            yield f"calls that the rule {rule.name} allows, without asking"


def _is_as_hard_to_pass(heir: Rule, rule: Rule) -> bool:
    """Asking an admin does not replace asking a team, since admins may approve their own calls."""
    return heir.effect is Effect.DENY or rule.approver in (Approver.PERSON, heir.approver)


def _takes_in(wide: Rule, narrow: Rule) -> bool:
    """Whether `wide` surely matches every call that `narrow` does."""
    return (
        wide.project in {"", narrow.project}
        and wide.profile in {"", narrow.profile}
        and all(not wide.keys.isdisjoint(_keys_over(key)) for key in narrow.keys)
        and _implies(narrow.when, wide.when)
        and _judges_the_shell_alike(wide, narrow)
        and (not wide.unless or (bool(narrow.unless) and _implies(wide.unless, narrow.unless)))
    )


def _judges_the_shell_alike(wide: Rule, narrow: Rule) -> bool:
    """On a command line, a key in `when` can make a rule reach further, and not only less far."""
    if not narrow.names(SHELL):
        # Once a rule names the shell, a line's text can excuse the files and hosts in it.
        return not (wide.names(SHELL) and {"command", "*"} & set(dict(wide.unless.arguments)))
    if narrow.effect is Effect.ALLOW:
        return wide.allows_writes or not narrow.allows_writes
    return not wide.unless or wide.when.by_subject.keys() == narrow.when.by_subject.keys()


def _keys_over(key: str) -> list[str]:
    names = key.split(".")
    if names[0] == OUTSIDE:
        return [key, f"{OUTSIDE}.{names[1]}.*", f"{OUTSIDE}.*", EVERY_TOOL]
    if names[0] == NATIVE:
        return [key, f"{NATIVE}.*", EVERY_TOOL]
    its_server = (
        [] if key in {EVERY_TOOL, *grants.TIER_GRANTS.values(), grants.FULL} else [names[0]]
    )
    every_server = [] if key == EVERY_TOOL else [grants.FULL]
    return [key, *(f"{server}.*" for server in its_server), *every_server, EVERY_TOOL]


def _implies(narrow: Condition, wide: Condition) -> bool:
    arguments = dict(narrow.arguments)
    return (
        _is_among(narrow.commands, wide.commands)
        and _is_among(narrow.does, wide.does)
        and _is_among(narrow.hosts, wide.hosts)
        and _paths_among(narrow.paths, wide.paths)
        and all(_is_among(arguments.get(name, ()), globs) for name, globs in wide.arguments)
        and wide.read_only_sql in {"", narrow.read_only_sql}
    )


def _is_among(narrow: Sequence[str], wide: Sequence[str]) -> bool:
    """A key that is left out holds for everything."""
    return not wide or (bool(narrow) and set(narrow) <= set(wide))


def _paths_among(narrow: Sequence[str], wide: Sequence[str]) -> bool:
    """Order matters: each exception that follows a pattern in `wide` must follow it in `narrow`."""
    spared, widely_spared = _exceptions_after(narrow), _exceptions_after(wide)
    return _is_among(list(spared), list(widely_spared)) and all(
        widely_spared.get(pattern, set()) <= exceptions for pattern, exceptions in spared.items()
    )


def _exceptions_after(patterns: Sequence[str]) -> dict[str, set[str]]:
    return {
        pattern: {later for later in patterns[position:] if later.startswith("!")}
        for position, pattern in enumerate(patterns)
        if not pattern.startswith("!")
    }
