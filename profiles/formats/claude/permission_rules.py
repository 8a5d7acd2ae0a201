"""One of Claude Code's lists of permissions, such as `deny`, as rules."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from agentsettings.common.masks import mask
from agentsettings.common.text import derive_slug
from capabilities.tools import RESERVED_SERVER_NAMES
from profiles.formats.claude.specifiers import CONDITIONS, NATIVE_OF, pattern_for
from profiles.formats.mcp.drafts import BUILT_IN_NAMES
from profiles.policy.rules import Rule, RuleError
from profiles.policy.rules.rule import MOST_PATTERNS

ENTRY = re.compile(r"(?P<tool>[\w*-]+)\s*(\((?P<specifier>.*)\))?")
# To limit one of these, the native tool that does its work is limited. To allow one is not enough.
PART_OF = {"glob": "read", "grep": "read", "ls": "read", "multiedit": "edit"}
PART_OF |= {"notebookedit": "edit", "notebookread": "read", "powershell": "shell"}
# Whole tools that a rule knows by their arguments: the native tool, the argument, and its values.
BY_ARGUMENT = {
    "webfetch": ("web", "$names", ["url", "urls"]),
    "websearch": ("web", "$names", ["query"]),
    **dict.fromkeys(["task", "agent"], ("other", "name", ["Agent", "Task"])),
}
PIPED_DOWNLOAD = re.compile(r"(curl|wget)[ :*]*\|[ *]*(sudo )?(ba|z)?sh[ :*]*")
GLOBBED_COMMAND = re.compile(r"\w[\w.+-]*( [\w@%+=:,./~*-]+)+")
RULE_ROOM = 8_000


@dataclass(frozen=True)
class Home:
    """Where a settings file holds."""

    stem: str
    """How the names of its rules start."""
    project: str | None = None
    folder: str = ""
    """Within the checkout."""
    is_loaded: bool = True
    """Whether Claude Code reads it there for the whole checkout. If not, it may be a sample."""
    is_managed: bool = False

    def mode(self, effect: str) -> str:
        is_placed = self.is_managed or self.project is not None
        return (
            "off" if effect == "allow" else "enforce" if self.is_loaded and is_placed else "watch"
        )


@dataclass
class Translation:
    """One list of entries. Those for one tool and one condition share a rule."""

    effect: str
    home: Home
    servers: dict[str, str]
    values: defaultdict[tuple[str, str], dict[str, None]] = field(
        default_factory=lambda: defaultdict(dict)
    )
    """By a native tool and a condition's key. Whole tools are under two empty strings."""
    broader: list[str] = field(default_factory=list)
    unsaid: list[str] = field(default_factory=list)

    def take(self, entry: str) -> None:
        found = ENTRY.fullmatch(entry) if mask(entry, by_name=False) == entry else None
        said = found and self._said(entry, found["tool"], (found["specifier"] or "").strip())
        if said and said[1] and _is_valid(self._rule("check", *said)):
            self.values[said[0]] |= dict.fromkeys(said[1])
        else:
            self.unsaid.append(entry)

    def rules(self) -> Iterator[dict[str, Any]]:
        for subject, values in self.values.items():
            label = "-".join(filter(None, subject)).replace("$", "") or "tools"
            for number, some in enumerate(_in_lists(list(values)), 1):
                suffix = f"-{number}" if number > 1 else ""
                yield self._rule(f"{self.home.stem}-{self.effect}-{label}{suffix}", subject, some)

    def _said(self, entry: str, tool: str, spec: str) -> tuple[tuple[str, str], list[str]] | None:
        limits, lower = self.effect != "allow", tool.lower()
        native = NATIVE_OF.get(lower) or (PART_OF.get(lower) if limits else None)
        if spec not in {"", "*", ":*", "domain:*"}:
            return self._narrowed(entry, native, spec) if native else None
        if lower.startswith("mcp__"):
            return ("", ""), self._server_tools(tool)
        if lower in BY_ARGUMENT:
            native, argument, values = BY_ARGUMENT[lower]
            return (native, argument), values
        if native:
            self.broader += [entry] if lower in PART_OF else []
            return ("", ""), [f"native.{native}"]
        if tool == "*":
            return (("", ""), ["*"]) if limits else None
        return None if lower in PART_OF or "*" in tool else (("other", "name"), [tool])

    def _narrowed(self, entry: str, native: str, spec: str) -> tuple[tuple[str, str], list[str]]:
        limits = self.effect != "allow"
        if limits and native == "shell" and PIPED_DOWNLOAD.fullmatch(spec):
            return (native, "does"), ["run-download"]
        pattern = pattern_for(native, spec, denies=limits)
        if pattern is None and limits and native == "shell":
            pattern = _around_wildcards(spec)
        if pattern and limits and native == "shell" and "*" not in spec:
            self.broader.append(entry)
        if pattern and self.home.folder and re.match(r"/(?!/)", pattern):
            pattern = f"/{self.home.folder}{pattern}"
        return (native, CONDITIONS[native]), [pattern] if pattern else []

    def _server_tools(self, entry: str) -> list[str]:
        title, _, tool = entry[len("mcp__") :].partition("__")
        if "*" in title or not title:
            return []
        name = self.servers.get(title) or derive_slug(title, fallback="server")
        here = [f"{name}-imported"] if name in BUILT_IN_NAMES else [name]
        if self.effect != "allow":  # Also a preset of that name, and a server added by hand.
            here += [*({name} - RESERVED_SERVER_NAMES), f"outside.{title}"]
        return [f"{server}.{tool or '*'}" for server in dict.fromkeys(here)]

    def _rule(self, name: str, subject: tuple[str, str], values: list[str]) -> dict[str, Any]:
        native, key = subject
        is_argument = key in {"name", "$names"}
        when = {"arguments": {key: values}} if is_argument else {key: values}
        return {
            "name": name,
            "effect": self.effect,
            "tools": [f"native.{native}"] if native else values,
            "when": when if native else {},
            "reason": "It comes from the permissions in Claude Code's settings.",
            "approver": "person" if self.effect == "ask" else "admin",
            "mode": self.home.mode(self.effect),
            "project": self.home.project,
        }


def _around_wildcards(command: str) -> str | None:
    """`git push * --force` as `git push --force`: a rule already looks past other words."""
    command = command.removesuffix(":*")
    if not GLOBBED_COMMAND.fullmatch(command):
        return None
    program, first, *rest = command.split()
    words = [word.strip("*") if re.match(r"\*?-", word) else word for word in [first, *rest]]
    named = [word for word in words if word != "*"]
    # A pattern's first operand must lead, so a wildcard before one stays.
    keeps_lead = first == "*" and any(not word.startswith("-") for word in named)
    return " ".join([program, *(["*"] if keeps_lead else []), *named])


def _is_valid(rule: dict[str, Any]) -> bool:
    try:
        Rule.from_json(rule)
    except RuleError:
        return False
    return True


def _in_lists(values: list[str]) -> Iterator[list[str]]:
    """As many as one rule holds."""
    size = MOST_PATTERNS
    while max(len("".join(values[n : n + size])) for n in range(0, len(values), size)) > RULE_ROOM:
        size //= 2
    return (values[n : n + size] for n in range(0, len(values), size))
