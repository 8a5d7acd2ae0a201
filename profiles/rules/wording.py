"""A rule as a sentence that anyone can read."""

from collections.abc import Iterator, Sequence

from django.utils.html import conditional_escape, format_html
from django.utils.safestring import SafeString

from agentsettings.common.autonomy import Effect
from capabilities.tools import Tier
from profiles.policy.footprint import EDIT, OTHER, READ, SHELL, WEB, Deed
from profiles.policy.grants import TIER_GRANTS
from profiles.policy.rules import Approver, Condition, Rule
from profiles.policy.rules.facts import ARGUMENT_NAMES

DEEDS = {
    Deed.FORCE_PUSH: "force-pushes",
    Deed.DELETE_PUSH: "deletes a remote branch or tag",
    Deed.PUSH_TO_DEFAULT_BRANCH: "pushes to the default branch",
    Deed.DISCARD_WORK: "discards work in git",
    Deed.DELETE_OUTSIDE: "deletes outside the checkout",
    Deed.RUN_DOWNLOAD: "runs a download",
    Deed.CHANGE_INFRASTRUCTURE: "applies or destroys infrastructure",
    Deed.DROP_TABLE: "drops tables or data",
    Deed.PUBLISH_PACKAGE: "publishes a package",
    Deed.DESTRUCTIVE_TOOL: "uses a tool marked destructive",
}
CALLS = {
    "*": "any call",
    SHELL: "a shell command",
    READ: "a file read",
    EDIT: "a file edit",
    WEB: "a web request",
    OTHER: "a call to any other tool of the CLI's",
    "native.*": "a call to the CLI's own tools",
    "outside.*": "a call to a server added by hand",
}
TIERS = {grant: tier.value for tier, grant in TIER_GRANTS.items() if tier is not Tier.BASELINE}
OPENINGS = {Effect.DENY: "Refuse", Effect.ALLOW: "Allow, without asking,"}
ASKS: dict[str, str] = {
    Approver.PERSON: "Ask the person before",
    Approver.ADMIN: "Ask an admin before",
}
NAMED = 3  # Of each list. The rule's own page has the rest.


def sentence(rule: Rule) -> SafeString:
    """Such as "Refuse a shell command that runs `git push --force`." """
    calls = [CALLS[tool] for tool in rule.tools if tool in CALLS]
    if tiers := [TIERS[tool] for tool in rule.tools if tool in TIERS]:
        calls.append(format_html("a call to any {} tool", _listed(tiers, "or")))
    if others := [tool for tool in rule.tools if tool not in CALLS | TIERS]:
        calls.append(format_html("a call to {}", _any_of(others)))
    # Allowing or excusing a call takes all of its parts. Stopping it takes only one.
    allows = rule.effect is Effect.ALLOW
    when = _listed(list(_clauses(rule.when, only=allows)), "and")
    unless = _listed(list(_clauses(rule.unless, only=not allows)), "and")
    return format_html(
        "{} {}{}{}.",
        OPENINGS.get(rule.effect) or ASKS.get(rule.approver) or f"Ask the team {rule.team} before",
        _listed(calls, "or"),
        when and format_html(" that {}", when),
        unless and format_html(", unless it {}", unless),
    )


def _clauses(condition: Condition, *, only: bool) -> Iterator[str]:
    just = "only " if only else ""
    if condition.commands:
        yield format_html("runs {}{}", just, _any_of(condition.commands))
    if condition.does:
        yield just + _listed([DEEDS[deed] for deed in condition.does], "or")
    if condition.paths:
        spared = [path[1:] for path in condition.paths if path.startswith("!")]
        named = [path for path in condition.paths if not path.startswith("!")]
        yield format_html("touches {}{}{}", just, _any_of(named), _exceptions(spared))
    if condition.hosts:
        yield format_html("reaches {}{}", just, _any_of(condition.hosts))
    for name, globs in condition.arguments:
        if name == ARGUMENT_NAMES:
            opening = "has no argument but" if only else "has the argument"
            yield format_html("{} {}", opening, _any_of(globs))
        else:
            yield format_html("has <code>{}</code> set to {}", name, _any_of(globs))
    if condition.read_only_sql:
        yield format_html("has read-only SQL in <code>{}</code>", condition.read_only_sql)


def _exceptions(paths: Sequence[str]) -> str:
    if len(paths) >= NAMED:
        return f" (with {len(paths)} exceptions)"
    return format_html(" (but not {})", _any_of(paths)) if paths else ""


def _any_of(patterns: Sequence[str]) -> SafeString:
    shown = patterns if len(patterns) <= NAMED + 1 else patterns[:NAMED]
    parts: list[str] = [format_html("<code>{}</code>", pattern) for pattern in shown]
    if more := len(patterns) - len(shown):
        parts.append(f"{more} more")
    return _listed(parts, "or")


def _listed(parts: Sequence[str], word: str) -> SafeString:
    safe = [conditional_escape(part) for part in parts]
    return SafeString(f" {word} ".join(filter(None, [", ".join(safe[:-1]), *safe[-1:]])))
