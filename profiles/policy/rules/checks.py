"""The kinds of condition, each compiled to a test of one value.

A check answers two questions. To stop a call, it is enough that a value `fits`, read generously.
To excuse one, the check must be `sure_of` the value, read strictly.
"""

import fnmatch
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from itertools import pairwise
from posixpath import basename
from typing import Any, Protocol

from profiles.policy import sql
from profiles.policy.footprint import UNKNOWN, Command, Deed
from profiles.policy.shell import parse_pattern, parse_wrapped

# What a check looks at. The last two are followed by an argument's name.
COMMANDS, PATHS, HOSTS, ARGUMENT, SQL = "commands", "paths", "hosts", "argument:", "sql:"
WILDCARD = re.compile(r"\[.*\]|[*?\\\[]", re.DOTALL)
STEPS_UP = re.compile(r"(?:^|[/\\])(?:\.|%2e){2}(?:$|[/\\])", re.IGNORECASE)


class Fit(IntEnum):
    NO = 0
    MAYBE = 1
    """It depends on something that is only known when the call runs."""
    YES = 2


class Check(Protocol):
    subject: str
    needles: Sequence[str]
    """A known value can only fit if it holds one of these, whatever its case."""

    def fits(self, value: Any) -> Fit: ...

    def sure_of(self, value: Any) -> bool: ...


@dataclass(frozen=True)
class Mistyped:
    """A value found where its name did not lead, as in a list. It can stop a call, not pass it."""

    value: Any


def needle_in(glob: str) -> str:
    return max(WILDCARD.split(glob), key=len).casefold()


@lru_cache(maxsize=8192)
def matcher(*globs: str) -> Callable[[str], object]:
    """`fnmatch` writes expressions that cannot backtrack, so any glob is safe on any text."""
    if not any(WILDCARD.search(glob) for glob in globs):
        return frozenset(globs).__contains__
    return re.compile("|".join(map(fnmatch.translate, globs))).match


class Arguments:
    def __init__(self, name: str, globs: Sequence[str]) -> None:
        self.subject = ARGUMENT + name
        self.needles: Sequence[str] = [needle_in(glob) for glob in globs]
        self._exactly = matcher(*globs)
        self._loosely = matcher(*(glob.casefold() for glob in globs))

    def fits(self, value: Any) -> Fit:
        text = value.value if isinstance(value, Mistyped) else value
        if not isinstance(text, str):
            return Fit.MAYBE
        is_match = self._exactly(text) or self._loosely(text.casefold().strip())
        return Fit.YES if is_match else Fit.NO

    def sure_of(self, value: Any) -> bool:
        # `acme/../rival` fits `acme/*`, and a server may put it into an address as it is.
        if not isinstance(value, str) or not self._exactly(value):
            return False
        return not STEPS_UP.search(value)


class ReadOnlySql:
    needles: Sequence[str] = ("",)

    def __init__(self, name: str) -> None:
        self.subject = SQL + name

    def fits(self, value: Any) -> Fit:
        return Fit.YES if self.sure_of(value) else Fit.NO

    def sure_of(self, value: Any) -> bool:
        return isinstance(value, str) and sql.is_read_only(value)


class Hosts:
    subject = HOSTS

    def __init__(self, globs: Sequence[str]) -> None:
        self.needles: Sequence[str] = [needle_in(glob) for glob in globs]
        self._matches = matcher(*globs)
        self._is_any = "*" in globs

    def fits(self, value: str) -> Fit:
        if not value:
            return Fit.YES if self._is_any else Fit.MAYBE
        return Fit.YES if self._matches(value) else Fit.NO

    def sure_of(self, value: str) -> bool:
        return bool(value and self._matches(value))


class Commands:
    subject = COMMANDS

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = [command_pattern(pattern) for pattern in patterns]
        self._excused = [command for pattern in patterns for command in _with_wrapped(pattern)]
        self.needles: Sequence[str] = [needle_in(each.program) for each in self._patterns]

    def fits(self, value: Command) -> Fit:
        if not value.program:  # An MCP tool's deed.
            return Fit.NO
        return max(_command_fits(pattern, value) for pattern in self._patterns)

    def sure_of(self, value: Command) -> bool:
        return any(_is_command(pattern, value) for pattern in self._excused)


class Deeds:
    subject = COMMANDS

    def __init__(self, deeds: Sequence[Deed]) -> None:
        self.needles: Sequence[str] = deeds
        self._deeds = frozenset(deeds)

    def fits(self, value: Command) -> Fit:
        return Fit.NO if self._deeds.isdisjoint(value.does) else Fit.YES

    def sure_of(self, value: Command) -> bool:
        """A push that may be forced is not excused for also deleting a branch."""
        return bool(value.does) and value.does <= self._deeds


command_pattern = lru_cache(maxsize=8192)(parse_pattern)


@lru_cache(maxsize=8192)
def _with_wrapped(pattern: str) -> list[Command]:
    """Whoever allows `uv run pytest` allows pytest. `docker exec db rm` does not allow rm."""
    commands = parse_wrapped(pattern)
    runs_here = all(
        outer.is_wrapper or inner.program in map(basename, outer.words[:1])
        for outer, inner in pairwise(commands)
    )
    return commands if runs_here else [command_pattern(pattern)]


def _command_fits(pattern: Command, command: Command) -> Fit:
    # Some disks ignore case, and there `GIT` starts git.
    if not matcher(pattern.program.casefold())(command.program.casefold()):
        return Fit.NO
    starts = range(command.loose_words + 1)
    words = max(_words_fit(pattern.words, command.words[start:]) for start in starts)
    if _has_flags(pattern, command):
        return words
    unknown = [word for word in command.words if UNKNOWN in word]
    may_be_a_flag = not unknown or any(_may_become(word, "-*") for word in unknown)
    return min(words, Fit.MAYBE) if may_be_a_flag and not command.is_known else Fit.NO


def _words_fit(globs: Sequence[str], words: Sequence[str]) -> Fit:
    """The first word must lead, or `git push` would be `git stash push`. The rest keep order."""
    if not globs:
        return Fit.YES
    if not words:
        return Fit.NO
    if not matcher(globs[0])(words[0]):
        return Fit.MAYBE if _may_become(words[0], globs[0]) else Fit.NO
    rest = iter(words[1:])
    if all(any(map(matcher(glob), rest)) for glob in globs[1:]):
        return Fit.YES
    if not any(UNKNOWN in word for word in words):
        return Fit.NO
    could = (any(matcher(glob)(w) or _may_become(w, glob) for w in words) for glob in globs[1:])
    return Fit.MAYBE if all(could) else Fit.NO


def _may_become(word: str, glob: str) -> bool:
    """Whether a word with an unknown part starts and ends in a way that the glob could match."""
    if UNKNOWN not in word:
        return False
    known, wanted = word.split(UNKNOWN), WILDCARD.split(glob)
    starts = known[0].startswith(wanted[0]) or wanted[0].startswith(known[0])
    return starts and (known[-1].endswith(wanted[-1]) or wanted[-1].endswith(known[-1]))


def _is_command(pattern: Command, command: Command) -> bool:
    """It starts with the pattern's words, and has its flags."""
    leading = command.words[: len(pattern.words)]
    return (
        bool(command.program and matcher(pattern.program)(command.program))
        and command.folder == pattern.folder  # `./git` is not git.
        and len(leading) == len(pattern.words)
        and not any(UNKNOWN in word for word in (command.program, *leading))
        and all(matcher(glob)(word) for glob, word in zip(pattern.words, leading, strict=True))
        and _has_flags(pattern, command)
    )


def _has_flags(pattern: Command, command: Command) -> bool:
    return all(any(map(matcher(flag), command.flags)) for flag in pattern.flags)
