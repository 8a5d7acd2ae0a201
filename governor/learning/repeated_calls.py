"""Telling when two logged calls are the same, and the narrowest allow rule for such calls."""

import glob
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from agentsettings.common.autonomy import Effect
from agentsettings.common.masks import MASK
from capabilities.tools import Kind, Tier, Tool
from profiles.policy import Access, Attempt, decide
from profiles.policy.arguments import WORD
from profiles.policy.footprint import SHELL, Deed
from profiles.policy.native import is_the_clis_own
from profiles.policy.rules import Rule, RuleError, RuleSet
from profiles.policy.rules.facts import ARGUMENT_NAMES

# By the last word of an argument's name. Only prose may differ between calls that are the same.
PROSE = {"title", "body", "description", "comment", "message", "summary", "note", "text"}
DATA = re.compile(r"""\s*(\{|\[\s*[{"]|<\?xml|[\w.-]+=)""")
PLAIN_NAME = re.compile(r"[\w-]+")
# What the log has in place of a value, or a part of one.
STAND_INS = (MASK, "[withheld", "[digest ")
# No tier marks a command such as `make deploy`, so its words must.
GRAVE_WORDS = re.compile(r"deploy|release|publish|destroy|delete|purge", re.IGNORECASE)
TOOL_DEEDS = [Deed.DESTRUCTIVE_TOOL, Deed.DROP_TABLE]
SHELL_DEEDS = [deed for deed in Deed if deed is not Deed.DESTRUCTIVE_TOOL]

Gist = tuple[tuple[str, str], ...]
"""What makes a call the same as another: its arguments but for prose, sorted by name."""


def gist_of(tool: Tool, attempt: Attempt) -> Gist | None:
    """None if the log does not show enough of the call to tell."""
    arguments = attempt.arguments
    if is_the_clis_own(tool):
        arguments = {"command": arguments.get("command")}
    named = {n: _as_text(value) for n, value in arguments.items() if not _is_prose(n, value)}
    if any(mark in text for text in named.values() for mark in STAND_INS):
        return None
    return tuple(sorted(named.items()))


def may_be_waived(tool: Tool, attempt: Attempt) -> bool:
    """Whether it is a kind of call that the governor may propose to stop asking about."""
    if is_the_clis_own(tool):
        command, does = attempt.arguments.get("command"), attempt.footprint
        if tool.name != SHELL or not isinstance(command, str) or does is None:
            return False
        is_plain = all(each.is_known and not each.does for each in does.commands)
        return is_plain and not (does.writes or does.doubts or GRAVE_WORDS.search(command))
    # With `also_in`, the arguments choose a script, whose text and tier can change.
    is_grave = tool.destructive or tool.tier is Tier.DEPLOY or GRAVE_WORDS.search(tool.name)
    is_plain = all(map(PLAIN_NAME.fullmatch, attempt.arguments))
    return tool.kind is Kind.TOOL and is_plain and not (is_grave or tool.also_in)


def narrowest_rule(tool: Tool, gist: Gist, attempts: Sequence[Attempt]) -> Rule | None:
    """None if no rule can cover these calls without covering quite different ones."""
    is_shell = is_the_clis_own(tool)
    arguments = {"command": [glob.escape(gist[0][1])]} if is_shell else _pins(gist, attempts)
    if arguments is None:
        return None
    try:
        return Rule.from_json(
            {
                "name": "proposed",
                "effect": Effect.ALLOW.value,
                "tools": [tool.name],
                "when": {"arguments": arguments},
                # The same call can become one of these: on another branch, or by a new mark.
                "unless": {"does": SHELL_DEEDS if is_shell else TOOL_DEEDS},
            }
        )
    except RuleError:
        return None


def stops_the_asking(rule: Rule, access: Access, tool: Tool, attempt: Attempt) -> bool:
    """An allow rule lifts no refusal, no override and no other rule's ask."""
    with_it = replace(access, rules=RuleSet([*access.rules, rule]))
    effects = [decide(each, tool, attempt).effect for each in (access, with_it)]
    return effects == [Effect.ASK, Effect.ALLOW]


def _pins(gist: Gist, attempts: Sequence[Attempt]) -> dict[str, list[str]] | None:
    """None if the calls share nothing but their tool, since that would allow every call to it."""
    if not gist:
        return None
    pins = {name: [glob.escape(text)] for name, text in gist}
    in_each = [set(attempt.arguments) for attempt in attempts]
    for name in set.intersection(*in_each) - pins.keys():
        pins[name] = [_prose_pattern({attempt.arguments[name] for attempt in attempts})]
    return pins | {ARGUMENT_NAMES: sorted(set.union(*in_each))}


def _prose_pattern(texts: set[str]) -> str:
    """Prose that never varied is held to its words."""
    first, *others = texts
    return "*" if others or any(mark in first for mark in STAND_INS) else glob.escape(first)


def _is_prose(name: str, value: Any) -> bool:
    """The `body` of a web request is data, which says what the request does."""
    return isinstance(value, str) and _last_word(name) in PROSE and not DATA.match(value)


def _last_word(name: str) -> str:
    return "".join(WORD.findall(name)[-1:]).lower()


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True)
