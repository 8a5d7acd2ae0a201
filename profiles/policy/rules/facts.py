"""A call, taken apart into the values that conditions look at."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from capabilities.tools import Tool
from profiles.policy import sql
from profiles.policy.arguments import named_in, plain_host, plain_path
from profiles.policy.footprint import SHELL, Attempt, Command, Deed, Footprint
from profiles.policy.native import is_the_clis_own
from profiles.policy.rules.checks import COMMANDS, HOSTS, PATHS, Mistyped
from profiles.policy.rules.paths import Place

MISSING = (None,)
MOST_PATHS = 5000
SQL_ARGUMENTS = ("sql", "query", "statement")
ARGUMENT_NAMES = "$names"
"""In place of an argument's name, the names of all that the call gives."""


class Facts:
    """Each subject is worked out when a rule first asks for it. It always has a value, or None."""

    def __init__(self, tool: Tool, attempt: Attempt) -> None:
        self.tool, self.arguments, self.footprint = tool, attempt.arguments, attempt.footprint
        self._values: dict[str, Sequence[Any]] = {}

    @property
    def is_shell(self) -> bool:
        return self.tool.name == SHELL and is_the_clis_own(self.tool)

    def values(self, subject: str) -> Sequence[Any]:
        if subject not in self._values:
            if subject == COMMANDS:
                self._values[COMMANDS] = self._commands() or MISSING
            elif subject in {PATHS, HOSTS}:
                paths, hosts = self._named()
                if len(paths) > MOST_PATHS:  # Taken together, they are one that cannot be read.
                    paths = [Place("\0".join(place.path if place else "" for place in paths))]
                self._values.update({PATHS: paths or MISSING, HOSTS: hosts or MISSING})
            else:
                self._values[subject] = tuple(_looked_up(self.arguments, subject.partition(":")[2]))
        return self._values[subject]

    def haystack(self, subject: str) -> str | None:
        """The values as one text to look for needles in. None if any check might fit."""
        texts = []
        for value in self.values(subject):
            known = value.value if isinstance(value, Mistyped) else value
            if isinstance(known, Command):
                texts += [known.program, *known.does]
            elif isinstance(known, Place) and not known.is_whole_folder:
                texts.append(known.path)
            elif isinstance(known, str) and (known or subject != HOSTS):
                texts.append(known)
            elif known is not None:
                return None
        return "\n".join(texts).casefold()

    def _commands(self) -> Sequence[Command]:
        """A call to an MCP tool runs no program that we know of, but it can do a deed."""
        if self.footprint and self.footprint.commands:
            return self.footprint.commands
        deeds = {Deed.DESTRUCTIVE_TOOL} if self.tool.destructive else set()
        if self.tool.writes:
            for name in SQL_ARGUMENTS:
                if drops_data(name, self.arguments.get(name)):
                    deeds.add(Deed.DROP_TABLE)
        return [Command("", does=frozenset(deeds))] if deeds else []

    def _named(self) -> tuple[list[Place | None], list[str | None]]:
        if self.footprint is None:
            named = named_in(self.arguments)
            return [Place(plain_path(p)) if p else None for p in named.paths], named.hosts
        return _places(self.footprint), [plain_host(host) for host in self.footprint.hosts]


def drops_data(name: str, text: Any) -> bool:
    """A `query` is as often a search as it is SQL."""
    if name not in SQL_ARGUMENTS or not isinstance(text, str) or not sql.drops_data(text):
        return False
    return not (name == "query" and sql.is_prose(text))


def _places(footprint: Footprint) -> list[Place | None]:
    """A `*` stands for what could not be worked out, so `.env*` counts as `.env` too."""
    named = (*footprint.reads, *footprint.writes)
    stems = {path.rstrip("*") for path in named if path.endswith("*")} - {"/", f"{footprint.home}/"}
    paths = dict.fromkeys((*named, *sorted(stems)))
    return [Place(path, footprint.home, footprint.checkout) for path in paths]


def _looked_up(arguments: Mapping[str, Any], name: str) -> list[Any]:
    """What a dotted name leads to. A part is a key, an index, or `*` for every item."""
    if name == ARGUMENT_NAMES:
        return [*arguments] or [None]
    found: list[Any] = []
    waiting: list[tuple[Any, str | None, bool]] = [(arguments, name, True)]
    while waiting:
        value, rest, is_as_named = waiting.pop()
        if rest is not None and (steps := _steps(value, rest)):
            waiting += ((each, left, is_as_named and exact) for each, left, exact in steps)
        elif rest is None and isinstance(value, list) and value:
            waiting += ((each, None, False) for each in value)
        elif rest is not None or value is None or value == []:
            found.append(None)
        else:
            text = json.dumps(value) if isinstance(value, bool | int | float) else value
            found.append(text if is_as_named else Mistyped(text))
    return found


def _steps(value: Any, name: str) -> list[tuple[Any, str | None, bool]]:
    """Each value one level down, what is left of the name, and whether it was spelled so."""
    first, dot, others = name.partition(".")
    rest = others if dot else None
    if isinstance(value, list):
        if first.isdecimal():
            return [(each, rest, True) for each in value[int(first) :][:1]]
        return [(each, rest, True) if first == "*" else (each, name, False) for each in value]
    if not isinstance(value, Mapping):
        return []
    steps: list[tuple[Any, str | None, bool]] = []
    part, whole = first.casefold(), name.casefold()
    for key, each in value.items():
        # Some servers read `Owner` as `owner`, so a second spelling must not slip past.
        folded = str(key).casefold()
        if folded == part or first == "*":
            steps.append((each, rest, first in {key, "*"}))
        elif folded == whole:
            steps.append((each, None, key == name))
    return steps
