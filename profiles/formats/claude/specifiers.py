"""Claude Code's narrower tools, such as `Bash(git:*)`, as rules on a profile, and back.

A rule judges what a command does, where an entry matches its text. An entry that no rule comes
close to is not translated: its tool is then left out, or denied whole.
"""

import re
from dataclasses import dataclass, field

from agentsettings.common.autonomy import Effect
from profiles.policy.rules import Condition, Rule, RuleError

SPECIFIED = re.compile(r"(?P<tool>\w+)\s*\((?P<specifier>[^()]+)\)")
WORD = r"[\w@%+=:,./~-]+?"
COMMAND = re.compile(rf"(?P<words>\w[\w.+-]*?( {WORD})*)(?P<star>:\*| \*|\*)?")
DOMAIN = re.compile(r"domain:\s*(?P<host>(\*\.)?[\w.-]+)")
# For each native tool, the condition that limits it, and Claude Code's names for it.
CONDITIONS = {"shell": "commands", "read": "paths", "edit": "paths", "web": "hosts"}
TOOLS = {"shell": ["Bash"], "read": ["Read"], "edit": ["Edit", "Write"], "web": ["WebFetch"]}
NATIVE_OF = {tool.lower(): native for native, tools in TOOLS.items() for tool in tools}
NO_FETCHING = {"arguments": {"$names": ["url", "urls"]}}
"""Denying this leaves the web tool only its searches, and does not bind the shell."""


@dataclass
class Specifiers:
    """Rule patterns, by native tool."""

    only: dict[str, list[str]] = field(default_factory=dict)
    denied: dict[str, list[str]] = field(default_factory=dict)
    only_searches: bool = False

    def take_rule(self, rule: Rule, natives: list[str]) -> bool:
        """False if entries for these tools cannot say all that the rule does."""
        native = rule.tools[0].removeprefix("native.")
        if rule.effect is not Effect.DENY or len(rule.tools) > 1 or native not in TOOLS:
            return False
        if not (rule.when or rule.unless):
            return native == "edit" and self._writes_nothing(natives)
        if native == "web" and rule.when.as_json() == NO_FETCHING and not rule.unless:
            self.only_searches = native not in self.only
            return self.only_searches
        denies, key = bool(rule.when), CONDITIONS[native]
        condition = (rule.when or rule.unless).as_json()
        can_list = not denies and native in natives and not self.entries(native, denies=False)
        if set(condition) != {key} or (rule.unless and not can_list):
            return False
        entries = (_entry(TOOLS[native][0], native, pattern) for pattern in condition[key])
        if not all(_parsed(entry, denies=denies) for entry in entries):
            return False
        (self.denied if denies else self.only).setdefault(native, []).extend(condition[key])
        return True

    def entries(self, native: str, *, denies: bool) -> list[str]:
        patterns = (self.denied if denies else self.only).get(native, [])
        if native == "web" and self.only_searches and not denies and not patterns:
            return ["WebSearch"]
        return [_entry(tool, native, pattern) for tool in TOOLS[native] for pattern in patterns]

    def _writes_nothing(self, natives: list[str]) -> bool:
        """`Bash(git log:*)` with no edit tool must not allow `git log > ~/.bashrc`."""
        return "shell" in self.only and "shell" in natives and "edit" not in natives


def reached_by(natives: list[str]) -> list[str]:
    """The tools whose rules matter to these. The shell also reads, writes and fetches."""
    return list(TOOLS) if "shell" in natives else natives


def _parsed(entry: str, *, denies: bool) -> tuple[str, str] | None:
    """The native tool, and the rule's pattern."""
    found = SPECIFIED.fullmatch(entry) if len(entry) < 300 else None
    if not found or not (native := NATIVE_OF.get(found["tool"].lower())):
        return None
    pattern = pattern_for(native, found["specifier"].strip(), denies=denies)
    return None if pattern is None else (native, pattern)


def pattern_for(native: str, specifier: str, *, denies: bool) -> str | None:
    """To deny, a pattern that matches at least as much. To allow, one that matches no more."""
    if not 0 < len(specifier) < 290 or "(" in specifier:
        return None
    key = CONDITIONS[native]
    read = {"commands": _command, "paths": _path, "hosts": _host}[key]
    if (pattern := read(specifier, denies)) is None:
        return None
    try:
        Condition.from_json({key: [pattern]}, "when")
    except RuleError:
        return None
    return pattern


def _command(specifier: str, denies: bool) -> str | None:
    if not (found := COMMAND.fullmatch(" ".join(specifier.split()))):
        return None
    words, star = found["words"], found["star"]
    if denies:  # Short flags are compared one by one, so `-rf` already takes in `-rfv`.
        is_open_ended = star == "*" and not re.search(r" -\w+$", words)
        return f"{words}*" if is_open_ended else words
    # A rule allows any further words, and a flag in any place. An exact command allows neither.
    return words if star and " -" not in words else None


def _path(specifier: str, denies: bool) -> str | None:
    if specifier.startswith("!"):
        return None
    if specifier.startswith(("/", "~/")):
        return specifier
    if specifier.startswith("./"):
        return specifier[1:]
    # Claude Code looks below the working directory. In a rule, a bare name is anywhere at all.
    is_bare = "/" not in specifier.rstrip("/")
    if denies:
        return specifier if is_bare or specifier.startswith("**/") else f"**/{specifier}"
    return f"/**/{specifier}" if is_bare else f"/{specifier}"


def _host(specifier: str, denies: bool) -> str | None:
    return found["host"] if (found := DOMAIN.fullmatch(specifier)) else None


def _entry(tool: str, native: str, pattern: str) -> str:
    if native == "shell":
        return f"{tool}({pattern})" if pattern.endswith("*") else f"{tool}({pattern}:*)"
    if native == "web":
        return f"{tool}(domain:{pattern})"
    return f"{tool}(.{pattern})" if re.match(r"/(?!/)", pattern) else f"{tool}({pattern})"
