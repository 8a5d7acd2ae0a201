"""Turning the tools in an agent's file into native tools, grants and rules that allow no more."""

import fnmatch
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from django.core.exceptions import ValidationError

from capabilities.tools import RESERVED_SERVER_NAMES
from profiles.formats.claude.specifiers import Specifiers
from profiles.formats.notes import naming, unlisted_tools
from profiles.policy import grants

# Each native tool here stands for several of Claude Code's. It is given only for one that can
# already do what the others do: Read covers Grep, but Grep does not cover Read.
SUFFICIENT = {
    "read": {"read"},
    "edit": {"edit", "write", "multiedit"},
    "shell": {"bash"},
    "web": {"webfetch"},
}
FAMILIES = {
    "read": SUFFICIENT["read"] | {"glob", "grep", "ls", "notebookread"},
    "edit": SUFFICIENT["edit"] | {"notebookedit"},
    "shell": SUFFICIENT["shell"] | {"bashoutput", "killshell", "killbash", "powershell"},
    "web": SUFFICIENT["web"] | {"websearch"},
}
FAMILY_OF = {member: native for native, members in FAMILIES.items() for member in members}
ENTRY = re.compile(r"""[^\s,()\[\]"']+(?:\s*\([^)]*\)?)?""")

# The keys with which Cursor's and OpenCode's agent files take tools away.
READ_ONLY_KEY = re.compile(r"read[-_]?only", re.IGNORECASE)
MODE_KEY = re.compile(r"(permission|approval|sandbox)[-_]?mode", re.IGNORECASE)
RULES_KEY = re.compile(r"permissions?", re.IGNORECASE)
ALLOWING = {"allow", "true"}
EFFECTS = {*ALLOWING, "ask", "deny", "false"}
SYNONYMS = {"shell": "bash", "patch": "edit", "list": "ls"}


@dataclass(frozen=True)
class ToolAccess:
    native_tools: list[str]
    allowlist: list[str]
    notes: list[str]
    specifiers: Specifiers = field(default_factory=Specifiers)
    """What limits the native tools further."""


@dataclass
class Limits:
    """What a file's read-only mode or permission rules take away, in Claude Code's tool names."""

    only: list[str] | None = None
    """If the file denies everything by default, the tools that it then allows."""
    denied: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def entries(key: str, value: Any) -> list[str]:
    """Names from a list or a string. Separators inside parentheses do not count."""
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise ValidationError(f"{key} must be a list of tool names.")
    return [entry for item in items for entry in ENTRY.findall(item)]


def translate(allowed: list[str] | None, denied: list[str]) -> ToolAccess:
    """`allowed` is None when the file inherits every tool."""
    specifiers = Specifiers()
    denied_whole = [entry for entry in denied if not specifiers.take(entry, denies=True)]
    denied_natives = {native for entry in denied_whole for native in _natives_named_by(entry)}
    denied_mcp = [entry for entry in denied if _is_mcp(entry)]
    if "*" in denied:
        return ToolAccess([], [grants.BASELINE], ["The file denies every tool."])
    if allowed is None or "*" in allowed:
        natives = [native for native in FAMILIES if native not in denied_natives]
        # The read tier could include a tool that the file denies.
        allowlist = [grants.BASELINE] if denied_mcp else list(grants.FLOOR)
        return ToolAccess(natives, allowlist, [unlisted_tools(natives, allowlist)], specifiers)

    allowed = [re.sub(r"(?i)^bash\(\*\)$", "Bash", entry) for entry in allowed]
    named = {entry.lower() for entry in allowed}
    whole = {native for native, enough in SUFFICIENT.items() if enough & named}
    allowlist, left_out = [], []
    for entry in allowed:
        family = FAMILY_OF.get(entry.partition("(")[0].strip().lower())
        is_open = family is not None and family not in denied_natives
        if is_open and (family in whole or specifiers.take(entry, denies=False)):
            continue
        grant = _grant(entry)
        if grant and not any(_overlap(grant, denial) for denial in denied_mcp):
            allowlist.append(grant)
        else:
            left_out.append(entry)
    natives = [n for n in FAMILIES if n in {*whole, *specifiers.only} - denied_natives]
    notes = [f"Tools not carried over: {', '.join(left_out)}."] if left_out else []
    # An empty allowlist would fall through to the workspace default.
    return ToolAccess(natives, allowlist or [grants.BASELINE], notes, specifiers)


def take_limits(keys: dict[str, Any]) -> Limits:
    """Reads the read-only and permission keys, and removes them from `keys`."""
    limits = Limits()
    for key, value in list(keys.items()):
        if RULES_KEY.fullmatch(key) or (key == "tools" and isinstance(value, dict)):
            _apply_rules(key, keys.pop(key), limits)
        elif _means_read_only(key, str(value).lower()):
            del keys[key]
            limits.denied += ["edit", "bash"]
            limits.notes.append(f"With {key}: {value}, it has neither the edit tool nor the shell.")
    return limits


def _natives_named_by(denial: str) -> set[str]:
    name, is_pattern, _ = denial.partition("(")[0].strip().lower().partition("*")
    tools = (tool for tool in FAMILY_OF if tool == name or (is_pattern and tool.startswith(name)))
    return {FAMILY_OF[tool] for tool in tools}


def _is_mcp(entry: str) -> bool:
    return entry.lower().startswith("mcp__")


def _server_and_tool(entry: str) -> tuple[str, str]:
    server, _, tool = entry[len("mcp__") :].partition("__")
    return server.lower(), tool or "*"


def _grant(entry: str) -> str | None:
    if not _is_mcp(entry) or "(" in entry:
        return None
    server, tool = _server_and_tool(entry)
    grant = f"{server}.{tool}"
    # Someone else's server called "task" or "supacloud" must not unlock ours.
    return grant if server not in RESERVED_SERVER_NAMES and grants.is_well_formed(grant) else None


def _overlap(grant: str, denial: str) -> bool:
    """Whether the grant could cover something denied. Patterns are read as broadly as possible."""
    server, _, tool = grant.lower().partition(".")
    denied_server, denied_tool = _server_and_tool(denial.partition("(")[0].strip().lower())
    if "*" not in denied_server and server != denied_server:
        return False
    return "*" in tool + denied_tool or tool == denied_tool


def _means_read_only(key: str, value: str) -> bool:
    if READ_ONLY_KEY.fullmatch(key):
        return value not in {"false", "no", "off"}
    return bool(MODE_KEY.fullmatch(key)) and value in {"plan", "read-only"}


def _apply_rules(key: str, rules: Any, limits: Limits) -> None:
    """A profile has a tool or lacks it, so one that asks, or is partly denied, is left out."""
    verdicts = [(SYNONYMS.get(t.lower(), t.lower()), v) for t, v in _verdicts(key, rules)]
    verdicts = [(tool, verdict) for pattern, verdict in verdicts for tool in _matching(pattern)]
    limited = dict.fromkeys(tool for tool, is_allowed in verdicts if not is_allowed)
    # A `tools` map that only allows is meant as a list of all the tools that the agent gets.
    if "*" in limited or (key == "tools" and not limited):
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
