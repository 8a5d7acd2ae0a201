"""A rule as it is written, stored and sent."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from enum import StrEnum
from functools import cached_property
from typing import Any, TypeVar

from agentsettings.common.autonomy import Effect
from profiles.policy import grants
from profiles.policy.arguments import plain_host
from profiles.policy.footprint import EDIT, OTHER, OUTSIDE, READ, SHELL, WEB, Deed
from profiles.policy.rules import checks
from profiles.policy.rules.paths import Paths, path_pattern

MOST_RULES = 500
MOST_PATTERNS, MOST_ARGUMENTS = 100, 20
LONGEST_PATTERN, LONGEST_REASON, LARGEST_RULE = 300, 500, 10_000
NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
EVERY_TOOL, NATIVE = "*", "native"
NATIVE_TOOLS = (SHELL, READ, EDIT, WEB, OTHER)
STORED = "mcp:"
"""`mcp:native.*` names the tools of a stored server that is itself called `native`."""
TEAM_PREFIX = "team:"

Choice = TypeVar("Choice", bound=StrEnum)


class Approver(StrEnum):
    """From the easiest to satisfy to the hardest. An admin may stand in for the others."""

    PERSON = "person"
    TEAM = "team"
    ADMIN = "admin"


class Mode(StrEnum):
    ENFORCE = "enforce"
    WATCH = "watch"
    OFF = "off"


class RuleError(ValueError):
    """Worded for people. `field` is where the fault is, such as `when.paths`."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(f"{field}: {message}" if field else message)
        self.field, self.message = field, message


@dataclass(frozen=True)
class Condition:
    """All the keys that are given must hold. Within a key, any one entry will do."""

    commands: tuple[str, ...] = ()
    does: tuple[Deed, ...] = ()
    paths: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    arguments: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Each dotted name, with its globs."""
    read_only_sql: str = ""

    def __bool__(self) -> bool:
        return any(getattr(self, key.name) for key in fields(self))

    @classmethod
    def from_json(cls, given: Any, where: str) -> "Condition":
        given = _keyed({} if given is None else given, where, [key.name for key in fields(cls)])

        def entries(key: str, read: Callable[[str], Any]) -> tuple[Any, ...]:
            return _entries(given[key], f"{where}.{key}", read) if key in given else ()

        condition = cls(
            commands=entries("commands", _command),
            does=entries("does", lambda text: _choice(text, f"{where}.does", Deed)),
            paths=entries("paths", _path),
            hosts=entries("hosts", _host),
            arguments=_arguments(given["arguments"], where) if "arguments" in given else (),
            read_only_sql=(
                _argument_name(given["read_only_sql"], f"{where}.read_only_sql")
                if "read_only_sql" in given
                else ""
            ),
        )
        if condition.paths and all(path.startswith("!") for path in condition.paths):
            raise RuleError(f"{where}.paths", "A ! makes an exception, so name some paths first.")
        return condition

    def as_json(self) -> dict[str, Any]:
        written = {
            "commands": list(self.commands),
            "does": [deed.value for deed in self.does],
            "paths": list(self.paths),
            "hosts": list(self.hosts),
            "arguments": {name: list(globs) for name, globs in self.arguments},
            "read_only_sql": self.read_only_sql,
        }
        return {key: value for key, value in written.items() if value}

    @cached_property
    def by_subject(self) -> dict[str, list[checks.Check]]:
        """Compiled, with the checks that rule out most calls first, and the costly one last."""
        compiled: list[checks.Check | None] = [
            checks.Commands(self.commands) if self.commands else None,
            checks.Deeds(self.does) if self.does else None,
            Paths(self.paths) if self.paths else None,
            checks.Hosts(self.hosts) if self.hosts else None,
            *(checks.Arguments(name, globs) for name, globs in self.arguments),
            checks.ReadOnlySql(self.read_only_sql) if self.read_only_sql else None,
        ]
        found: dict[str, list[checks.Check]] = {}
        for check in filter(None, compiled):
            found.setdefault(check.subject, []).append(check)
        return found


@dataclass(frozen=True)
class Rule:
    name: str
    effect: Effect
    tools: tuple[str, ...]
    when: Condition = Condition()
    unless: Condition = Condition()
    reason: str = ""
    approver: str = Approver.ADMIN.value
    """`admin`, `person` or `team:NAME`."""
    mode: Mode = Mode.ENFORCE
    project: str = ""
    profile: str = ""

    @classmethod
    def from_json(cls, given: Any) -> "Rule":
        """Raises `RuleError`. A misspelled key is refused, since it would change the meaning."""
        given = _keyed(given, "", [key.name for key in fields(cls)])
        given = {key: value for key, value in given.items() if value is not None}
        name = given.get("name")
        if not isinstance(name, str) or not NAME.fullmatch(name):
            raise RuleError("name", "Use up to 64 lower-case letters, digits, - and _.")
        effect = _choice(given.get("effect"), "effect", Effect)
        rule = cls(
            name=name,
            effect=effect,
            tools=_entries(given.get("tools"), "tools", _tool),
            when=Condition.from_json(given.get("when"), "when"),
            unless=Condition.from_json(given.get("unless"), "unless"),
            reason=_line(given.get("reason", ""), "reason", LONGEST_REASON),
            approver=_approver(given.get("approver", Approver.ADMIN), effect),
            mode=_choice(given.get("mode", Mode.ENFORCE), "mode", Mode),
            project=_line(given.get("project", ""), "project", LONGEST_PATTERN),
            profile=_line(given.get("profile", ""), "profile", LONGEST_PATTERN),
        )
        if len(json.dumps(rule.as_json(), ensure_ascii=False)) > LARGEST_RULE:
            raise RuleError("", f"A rule has at most {LARGEST_RULE:,} characters. Split it in two.")
        if (rule.when.commands or rule.unless.commands) and not rule.names(SHELL):
            where = "when" if rule.when.commands else "unless"
            raise RuleError(
                f"{where}.commands", f"Only {SHELL} runs commands. Add it to the tools."
            )
        return rule

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "effect": self.effect.value,
            "tools": list(self.tools),
            "when": self.when.as_json(),
            "unless": self.unless.as_json(),
            "reason": self.reason,
            "approver": str(self.approver),
            "mode": self.mode.value,
            "project": self.project or None,
            "profile": self.profile or None,
        }

    @cached_property
    def keys(self) -> frozenset[str]:
        """Its tools, as they are compared."""
        return frozenset(tool.lower() for tool in self.tools)

    @property
    def team(self) -> str:
        """The name of the team that answers, if it asks one."""
        return self.approver.partition(TEAM_PREFIX)[2]

    @property
    def allows_writes(self) -> bool:
        """Whether allowing a command line also allows the files that it writes."""
        return bool(self.when.paths) or not self.when

    def names(self, native_tool: str) -> bool:
        return not self.keys.isdisjoint((native_tool, f"{NATIVE}.*", EVERY_TOOL))


def _keyed(given: Any, where: str, known: list[str]) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise RuleError(where, f"Write a mapping, with any of {', '.join(known)}.")
    for key in given:
        if key not in known:
            raise RuleError(where, f"{str(key)[:60]!r} is not one of {', '.join(known)}.")
    return given


def _choice(given: Any, where: str, choices: type[Choice]) -> Choice:
    if not isinstance(given, str) or given not in list(choices):
        raise RuleError(where, f"Choose one of {', '.join(choices)}.")
    return choices(given)


def _approver(given: Any, effect: Effect) -> str:
    """Only a rule that asks keeps a team, so that no other stops the team's deletion."""
    text = _line(str(given), "approver", LONGEST_PATTERN)
    if text in (Approver.ADMIN, Approver.PERSON):
        return text
    if text.startswith(TEAM_PREFIX) and text != TEAM_PREFIX:
        return text if effect is Effect.ASK else Approver.ADMIN.value
    raise RuleError("approver", f"Choose one of person, admin, {TEAM_PREFIX}NAME.")


def _line(given: Any, where: str, longest: int) -> str:
    if not isinstance(given, str) or len(given) > longest or UNPRINTABLE.search(given.strip()):
        raise RuleError(where, f"Write one line of text, of at most {longest} characters.")
    return given.strip()


def _entries(given: Any, where: str, read: Callable[[str], Any]) -> tuple[Any, ...]:
    """`read` tidies one entry, or raises a ValueError that is worded to follow it."""
    given = [given] if isinstance(given, str) else given
    if not isinstance(given, list | tuple) or not 0 < len(given) <= MOST_PATTERNS:
        raise RuleError(where, f"List between 1 and {MOST_PATTERNS} entries.")
    found = []
    for text in (_line(entry, where, LONGEST_PATTERN) for entry in given):
        try:
            if not text:
                raise ValueError("is empty")
            found.append(read(text))
        except RuleError:
            raise
        except ValueError as error:
            raise RuleError(where, f"“{text}” {error}.") from None
    return tuple(found)


def _tool(text: str) -> str:
    key = text.lower()
    server = key.removeprefix(STORED).partition(".")[0]
    if key.startswith(STORED):
        is_valid = server in {NATIVE, OUTSIDE} and grants.is_well_formed(key.removeprefix(STORED))
    elif server == NATIVE:
        if key not in {*NATIVE_TOOLS, f"{NATIVE}.*"}:
            raise ValueError(f"is not one of {', '.join(NATIVE_TOOLS)}")
        return key
    elif server == OUTSIDE:
        is_valid = bool(re.fullmatch(rf"{OUTSIDE}\.(\*|[^\s,*.]+\.(\*|[^\s,*]+))", key))
    else:
        is_valid = key == EVERY_TOOL or grants.is_well_formed(key)
    if not is_valid:
        raise ValueError("is not written like gh.create_issue, gh.*, outside.gh.*, a tier or *")
    return text


def _command(text: str) -> str:
    try:
        checks.command_pattern(text)
    except ValueError as error:
        raise ValueError(f"cannot be used: {str(error).rstrip('.')}") from None
    return text


def _path(text: str) -> str:
    path_pattern(text)
    return text


def _host(text: str) -> str:
    if "*" not in text:
        host = plain_host(text)
    else:
        host = text.lower().removesuffix(".")
        host = host if re.fullmatch(r"[a-z0-9_*-]+(\.[a-z0-9_*-]+)*", host) else ""
    if not host:
        raise ValueError("is not a host, such as *.acme.example, with no scheme, port or path")
    return host


def _argument_name(given: Any, where: str) -> str:
    name = _line(given, where, LONGEST_PATTERN)
    if "" in name.split("."):
        raise RuleError(where, "Name an argument, such as owner or options.database.")
    return name


def _arguments(given: Any, within: str) -> tuple[tuple[str, tuple[str, ...]], ...]:
    where = f"{within}.arguments"
    if not isinstance(given, dict) or not 0 < len(given) <= MOST_ARGUMENTS:
        raise RuleError(where, f"Give between 1 and {MOST_ARGUMENTS} names, each with its values.")
    named = {
        _argument_name(name, where): _entries(_as_texts(globs), where, str)
        for name, globs in given.items()
    }
    if len(named) < len(given):
        raise RuleError(where, "Name each argument once.")
    return tuple(sorted(named.items()))


def _as_texts(given: Any) -> Iterable[Any]:
    """Numbers, true and false are compared as JSON writes them."""
    values = given if isinstance(given, list) else [given]
    return [json.dumps(each) if isinstance(each, bool | int | float) else each for each in values]
