"""An agent as its file defines it, and what one client's files mean by their words."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.common.text import derive_slug, one_line
from capabilities.agents import Agent
from capabilities.tools import RESERVED_SERVER_NAMES
from profiles.formats.agents.reach import Reach
from profiles.formats.mcp.files import parse
from profiles.formats.reading import SPELT_OUT, Destination
from profiles.formats.sources import SourceFile
from profiles.policy import grants

Keys = dict[str, Any]
ServerTool = tuple[str, str]
"""A server as the file calls it, and one of its tools or `*`."""

# Claude Code ignores a misspelt key. We accept other spellings, so that no restriction is lost.
TOOLS_KEY = re.compile(r"(allowed[-_]?)?tools", re.IGNORECASE)
DENIAL_KEY = re.compile(r"(disallowed|denied|excluded?)[-_]?tools", re.IGNORECASE)
SERVERS_KEY = re.compile(r"mcp[-_]?servers", re.IGNORECASE)


class Power(Enum):
    """What a client's tool can do.

    One of our native tools stands for several of theirs. It is given only for one that can already
    do what the others do: Read covers Grep, but Grep is only `SOME_READING`.
    """

    READ = auto()
    SOME_READING = auto()
    READ_CHECKOUT = auto()
    EDIT = auto()
    SOME_EDITING = auto()
    SHELL = auto()
    SOME_RUNNING = auto()
    WEB = auto()
    SOME_FETCHING = auto()
    WEB_SEARCH = auto()
    DELEGATE = auto()
    SKILLS = auto()
    BOOKKEEPING = auto()
    """A to-do list, or a question for the person. Every run has its like."""


WHOLE = {Power.READ: "read", Power.EDIT: "edit", Power.SHELL: "shell", Power.WEB: "web"}
NATIVE_OF = {
    **WHOLE,
    Power.SOME_READING: "read",
    Power.READ_CHECKOUT: "read",
    Power.SOME_EDITING: "edit",
    Power.SOME_RUNNING: "shell",
    Power.SOME_FETCHING: "web",
    Power.WEB_SEARCH: "web",
}


def vocabulary(names: Mapping[Power, str]) -> dict[str, Power]:
    return {name.lower(): power for power, words in names.items() for name in words.split()}


@dataclass(frozen=True, kw_only=True)
class Dialect:
    client: str
    tools: Mapping[str, Power]
    """By name, in lower case."""
    server_tool: Callable[[str], ServerTool | None]
    """Reads its way of naming an MCP tool."""
    agent: Agent = Agent.CLAUDE
    """The CLI that runs the profile, unless its model needs another."""
    telltale_keys: frozenset[str] = frozenset()
    """Outside any client's folder, these give the dialect away."""
    passes_on_other_keys: bool = False
    """Whether a key that we do not know may still change how the client runs the agent."""
    read_own_keys: Callable[["Definition"], Iterable[str]] = lambda _: ()
    """Takes out the keys that only this client has, or respells them. It yields notes."""


@dataclass
class Definition:
    """Each step of reading it takes keys out, and fills in `values` or narrows `reach`."""

    into: Destination
    file: SourceFile
    dialect: Dialect
    title: str
    """Its name, unless a key gives one."""
    keys: Keys
    instructions: str
    values: dict[str, Any] = field(default_factory=dict)
    reach: Reach = field(default_factory=Reach)

    def take(self, *spellings: str) -> str:
        """The text under the first of these keys that the file has."""
        key = next(filter(self.keys.__contains__, spellings), spellings[0])
        value = self.keys.pop(key, None)
        if isinstance(value, list | dict):
            raise ValidationError(f"{key} must be plain text. Put it in quotes.")
        return "" if value is None else one_line(str(value))

    def take_flag(self, *spellings: str) -> bool | None:
        words = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
        if (written := self.take(*spellings).lower()) and written not in words:
            raise ValidationError(f"{spellings[0]} must be true or false.")
        return words.get(written)

    def take_all(self, spelling: re.Pattern[str]) -> Keys:
        return {key: self.keys.pop(key) for key in list(filter(spelling.fullmatch, self.keys))}

    def server_named(self, title: str) -> str:
        """Its name here. If this import brings the server, it may have had to rename it."""
        return self.into.servers.get(title.lower()) or slug_for(title)

    def grant_for(self, server: str, tool: str) -> str | None:
        name = self.server_named(server) if "*" not in server else ""
        # Someone else's server called "task" or "supacloud" must not unlock ours.
        is_valid = name not in RESERVED_SERVER_NAMES and grants.is_well_formed(f"{name}.{tool}")
        return f"{name}.{tool}" if is_valid else None


def settings_in(file: SourceFile | None) -> Keys:
    """Another file that an agent depends on. An error names it, since the report would not."""
    try:
        return table(parse(file)) if file else {}
    except ValidationError as error:
        raise ValidationError(f"{file and file.location.name}: {error.messages[0]}") from None


def slug_for(title: str) -> str:
    return derive_slug(title.translate(SPELT_OUT), fallback="")


def table(value: Any) -> Keys:
    return value if isinstance(value, dict) else {}


def typed(value: Any) -> Any:
    """Front matter is read as text. This makes `true` a flag again, and `30` a number."""
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    if value in ("true", "false"):
        return value == "true"
    return int(value) if re.fullmatch(r"[1-9][0-9]{0,8}", str(value)) else value
