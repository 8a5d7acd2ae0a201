"""Expands words as a shell would, as far as the text of the line can tell.

A value is a string. Where it is only decided at run time it holds one of three marks, which are
Unicode noncharacters, so joining, passing on and parsing a value again all keep what is unknown.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from profiles.policy.footprint import UNKNOWN
from profiles.policy.machine import Machine
from profiles.policy.shell.limits import Budget
from profiles.policy.shell.tokens import (
    ASSIGNMENT,
    Arithmetic,
    Array,
    Part,
    Substitution,
    Text,
    Variable,
    Word,
)

ANYTHING = "\ufdd0"
DOWNLOAD = "\ufdd1"
"""Anything, and from the network."""
SOME_NAME = "\ufdd2"
"""A date, a number or a file in a listing. It is never empty and never leads out of its folder."""
MARKS = re.compile(f"[{ANYTHING}{DOWNLOAD}{SOME_NAME}]+")
UNREADABLE = re.compile("[\0\ud800-\udfff\ufdd0-\ufdef]")

BREAK = "\ufdd3"
"""Between the words that one word becomes, and between the items of an array."""
_OPEN, _COMMA, _CLOSE = "\ufdd4", "\ufdd5", "\ufdd6"
_ACTIVE_BRACES = str.maketrans("{,}", _OPEN + _COMMA + _CLOSE)
_PLAIN_BRACES = str.maketrans(_OPEN + _COMMA + _CLOSE, "{,}")
_CHOICE = re.compile(f"{_OPEN}([^{_OPEN}{_CLOSE}{_COMMA}]*+{_COMMA}[^{_OPEN}{_CLOSE}]*+){_CLOSE}")
_NUMBERS = re.compile(r"\{-?\d+\.\.-?\d+(?:\.\.-?\d+)?\}")
_LETTERS = re.compile(r"\{([a-zA-Z])\.\.([a-zA-Z])\}")
GLOB = re.compile(r"[*?]|\[[^][]+\]")
NAMES = {"$", "!", "?", "#", "RANDOM", "PPID", "UID", "EUID", "SECONDS", "USER", "HOSTNAME"}


class Glob(str):
    """A word with a wildcard that no quotes protect."""


def is_known(value: str) -> bool:
    return not MARKS.search(value)


def is_anything(value: str) -> bool:
    return ANYTHING in value or DOWNLOAD in value


def shown(value: str) -> str:
    return MARKS.sub(UNKNOWN, value)


def unknown_like(*values: str | None) -> str:
    """What a program that we don't follow makes of these. A download stays one."""
    return DOWNLOAD if any(value and DOWNLOAD in value for value in values) else ANYTHING


@dataclass
class Scope:
    """What one shell process knows."""

    machine: Machine
    directory: str
    variables: dict[str, str] = field(default_factory=dict)
    earlier_directories: tuple[str, ...] = ()
    place: str = ""
    """"server" or "container", if the commands run somewhere else."""
    guesses: bool = False
    """Whether to take `${NAME:-default}` as its default, and each branch of an `if` as run."""

    def child(self) -> "Scope":
        return replace(self, variables=dict(self.variables))

    def assign(self, assignment: str) -> None:
        """Takes `name=value`, and ignores anything else."""
        if match := ASSIGNMENT.match(assignment):
            name, index, appends = match.groups()
            value = assignment[match.end() :]
            is_changed = index or appends
            self.variables[name] = unknown_like(value, self.value(name)) if is_changed else value

    def value(self, name: str) -> str:
        if name == "PWD":
            return self.directory
        if name == "OLDPWD" and self.earlier_directories:
            return self.earlier_directories[-1]
        if name.isdecimal() and len(name) < 4 and int(name) and "@" in self.variables:
            return "".join(self.variables["@"].split(BREAK)[int(name) - 1 : int(name)])
        is_list = name in {"@", "*"} or name.endswith("]")
        value = self.variables.get("@" if name == "*" else name.partition("[")[0])
        if value is not None:
            return value if is_list else value.partition(BREAK)[0]
        if name in NAMES or name.startswith("#"):
            return SOME_NAME
        return " \t\n" if name == "IFS" else self.machine.variable(name) or ANYTHING


@dataclass
class Expander:
    scope: Scope
    budget: Budget
    substitute: Callable[[Substitution], str]

    def fields(self, word: Word) -> list[str]:
        """The arguments that a word becomes. Globs wait until we know that it is a path."""
        pieces, has_glob, is_kept = [], False, False
        for part in word:
            value = self.part(part)
            if not isinstance(part, Arithmetic | Array) and not part.quoted:
                has_glob |= bool(GLOB.search(value))
                value = self.with_braces(value) if isinstance(part, Text) else self.split(value)
            elif not (isinstance(part, Variable) and part.name.endswith(("@", "@]"))):
                is_kept = True
            pieces.append(value)
        if any(isinstance(part, Array) for part in word):
            return ["".join(pieces)]
        fields = [each for text in self.choices("".join(pieces)) for each in text.split(BREAK)]
        self.budget.spend(len(fields))
        if len(fields) > 1 or not is_kept:
            fields = [each for each in fields if each]
        return [Glob(each) for each in fields] if has_glob else fields

    def text(self, word: Word) -> str:
        """A word where nothing is split, as in an assignment or a here-document."""
        return "".join(map(self.part, word))

    def part(self, part: Part) -> str:
        match part:
            case Text():
                value = part.text
            case Variable():
                value = self.variable(part)
            case Substitution():
                value = self.substitute(part)
            case Array():
                value = BREAK.join(each for item in part.items for each in self.fields(item))
            case Arithmetic():
                self.text(part.expression)
                value = SOME_NAME
        self.budget.spend(text=value)
        return value

    def variable(self, variable: Variable) -> str:
        value, operand = self.scope.value(variable.name), self.text(variable.operand)
        # TMPDIR is only unknown where the machine has not set it.
        is_unset = variable.name == "TMPDIR" and "TMPDIR" not in self.scope.variables
        match variable.operator:
            case ":-" | ":=" | "-" | "=" if value == ANYTHING:
                return operand if self.scope.guesses or is_unset else value
            case "" | "?" | ":?":
                return value
            case ":-" | ":=":
                return value or operand
            case "-" | "=":
                return value
            case "%" | "%%" | "#" | "##" if len(value) + len(operand) < 300 and is_known(operand):
                self.budget.spend(len(value) // 10)
                return trimmed(value, variable.operator, operand)
        return unknown_like(value, operand)

    def split(self, value: str) -> str:
        return value.translate(dict.fromkeys(map(ord, self.scope.value("IFS")[:20]), BREAK))

    def with_braces(self, text: str) -> str:
        def letters(match: re.Match[str]) -> str:
            first, last = sorted(map(ord, match.groups()))
            self.budget.spend(last - first)
            return "{" + ",".join(map(chr, range(first, last + 1))) + ",}"[first < last :]

        if "{" in text:
            text = _LETTERS.sub(letters, _NUMBERS.sub(SOME_NAME, text))
        return text.translate(_ACTIVE_BRACES)

    def choices(self, text: str) -> list[str]:
        done, pending = [], [text]
        while pending:
            text = pending.pop()
            if match := _CHOICE.search(text):
                for choice in reversed(match[1].split(_COMMA)):
                    self.budget.spend(text=text)
                    pending.append(text[: match.start()] + choice + text[match.end() :])
            else:
                done.append(text.translate(_PLAIN_BRACES))
        return list(dict.fromkeys(done))


def trimmed(value: str, operator: str, pattern: str) -> str:
    """As in `${file%.txt}`."""
    cuts = range(len(value) + 1)
    for cut in cuts if operator in {"#", "%%"} else reversed(cuts):
        head, tail = value[:cut], value[cut:]
        removed, kept = (head, tail) if operator[0] == "#" else (tail, head)
        if fnmatchcase(removed, pattern):
            return kept if is_known(removed) or not is_known(kept) else unknown_like(value)
    return value
