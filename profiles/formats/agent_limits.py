"""How Cursor's and OpenCode's agent files take tools away, in Claude Code's terms."""

import fnmatch
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from django.core.exceptions import ValidationError

from profiles.formats.claude_tools import FAMILY_OF
from profiles.formats.notes import naming

READ_ONLY_KEY = re.compile(r"read[-_]?only", re.IGNORECASE)
MODE_KEY = re.compile(r"(permission|approval|sandbox)[-_]?mode", re.IGNORECASE)
RULES_KEY = re.compile(r"permissions?", re.IGNORECASE)
ALLOWING = {"allow", "true"}
EFFECTS = {*ALLOWING, "ask", "deny", "false"}
SYNONYMS = {"shell": "bash", "patch": "edit", "list": "ls"}


@dataclass
class Limits:
    only: list[str] | None = None
    """What is left, if the file starts by denying everything."""
    denied: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def take_limits(keys: dict[str, Any]) -> Limits:
    """Takes the keys that it reads out of `keys`."""
    limits = Limits()
    for key, value in list(keys.items()):
        if RULES_KEY.fullmatch(key) or (key == "tools" and isinstance(value, dict)):
            _apply_rules(key, keys.pop(key), limits)
        elif _means_read_only(key, str(value).lower()):
            del keys[key]
            limits.denied += ["edit", "bash"]
            limits.notes.append(f"With {key}: {value}, it has neither the edit tool nor the shell.")
    return limits


def _means_read_only(key: str, value: str) -> bool:
    if READ_ONLY_KEY.fullmatch(key):
        return value not in {"false", "no", "off"}
    return bool(MODE_KEY.fullmatch(key)) and value in {"plan", "read-only"}


def _apply_rules(key: str, rules: Any, limits: Limits) -> None:
    """A profile has a tool or lacks it, so one that asks, or is partly denied, is left out."""
    verdicts = [(SYNONYMS.get(t.lower(), t.lower()), v) for t, v in _verdicts(key, rules)]
    verdicts = [(tool, verdict) for pattern, verdict in verdicts for tool in _matching(pattern)]
    limited = dict.fromkeys(tool for tool, is_allowed in verdicts if not is_allowed)
    if "*" in limited or (key == "tools" and not limited):  # The latter reads as a list.
        allowed = [tool for tool, _ in verdicts if tool not in limited]
        limits.only = [tool for tool in allowed if limits.only is None or tool in limits.only]
        limits.notes.append(f"It gets only the tools that “{key}” allows outright.")
    known = [tool for tool in limited if tool in FAMILY_OF or tool == "skill"]
    limits.denied += known
    limits.notes += naming(f"Left out, since “{key}” denies or limits them", known)
    if "edit" in map(FAMILY_OF.get, known) and "bash" not in known:
        limits.denied.append("bash")
        limits.notes.append("The shell is left out too, since it could write.")
    if others := [tool for tool in limited if tool not in {*known, "*"}]:
        limits.denied.append("mcp__*")  # Any of them may name a server's tool.
        limits.notes += naming("Limits with no equivalent here", others)


def _matching(pattern: str) -> list[str]:
    return [pattern] if pattern == "*" else fnmatch.filter(FAMILY_OF, pattern) or [pattern]


def _verdicts(key: str, rules: Any) -> Iterator[tuple[str, bool]]:
    """Each tool that the rules name, and whether that rule allows it."""
    if isinstance(rules, dict):
        for tool, rule in rules.items():
            given = rule.values() if isinstance(rule, dict) else [rule]
            if not (effects := {str(effect).lower() for effect in given}) <= EFFECTS:
                raise ValidationError(f"“{key}” must give each tool allow, ask or deny.")
            yield tool, effects <= ALLOWING
            if isinstance(rule, dict) and "*" not in rule and "*" in rules:
                yield tool, str(rules["*"]).lower() in ALLOWING
    elif isinstance(rules, list) and all(isinstance(r, dict) and "action" in r for r in rules):
        starts_closed = any(r["action"] == "*" and r.get("effect") != "allow" for r in rules)
        for rule in rules:
            is_partial = starts_closed and rule.get("resource", "*") != "*"
            yield str(rule["action"]), rule.get("effect") == "allow" and not is_partial
    elif rules in ("allow", "ask", "deny"):
        yield "*", rules == "allow"
    else:
        raise ValidationError(f"“{key}” must give each tool allow, ask or deny.")
