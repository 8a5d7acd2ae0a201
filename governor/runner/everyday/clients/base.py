"""What there is to know of a client: its settings, its hook's payloads and its usage."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, ClassVar, Literal

from capabilities.agents import CLIENTS
from governor.protocol.outcomes import Request
from governor.runner.hooks.dialect import Dialect, Json

Environment = Mapping[str, str]
System = Literal["linux", "macos", "windows"]
# A pause is the end of an agent's turn.
Kind = Literal["start", "prompt", "call", "result", "pause", "end"]


@dataclass(frozen=True)
class Commands:
    """How a client starts our two programs."""

    hook: list[str]
    bridge: list[str]
    """An MCP server on standard input and output."""
    system: System


@dataclass(frozen=True)
class Entry:
    """One thing of ours in a client's JSON or TOML settings."""

    file: PurePath
    keys: tuple[str, ...]
    value: Any
    joins_list: bool = False
    """It is an item of the list at `keys`, beside the person's own."""


@dataclass(frozen=True)
class Problem:
    """Something that keeps the profile from being enforced, for `doctor`."""

    what: str
    remedy: str


@dataclass(frozen=True)
class Happening:
    """What every payload says, whatever the client."""

    kind: Kind
    conversation: str
    directory: str
    transcript: str = ""
    model: str = ""
    call_id: str = ""
    can_prompt: bool = False
    """The client would put the hook's question to a person, and never take it for a yes."""
    part: int = 1
    """Which of several hooks for one event this is, where a briefing needs more than one."""


class Client(ABC):
    """To each payload the helper adds `hook`: the hook's own `arguments` and `environment`."""

    name: ClassVar[str]
    dialect: ClassVar[Dialect]

    @property
    def label(self) -> str:
        return CLIENTS[self.name].label

    @abstractmethod
    def is_installed(self, environment: Environment) -> bool: ...

    @abstractmethod
    def version(self, environment: Environment) -> str: ...

    @abstractmethod
    def entries(self, environment: Environment, commands: Commands) -> list[Entry]:
        """For the person's own settings."""

    @abstractmethod
    def managed_entries(self, commands: Commands) -> list[Entry]:
        """For the files that an admin enforces, by their absolute paths on that system."""

    @abstractmethod
    def problems(self, environment: Environment, directory: Path) -> Iterable[Problem]: ...

    def sent(self, payload: Json) -> bool:
        """False if another client, which also loads this one's hooks, sent the payload."""
        return True

    @abstractmethod
    def happening(self, payload: Json) -> Happening: ...

    def calls_gateway(self, payload: Json, bridge: list[str]) -> bool:
        """Whether the call surely goes to our bridge, and not to a checkout's namesake of it."""
        return False

    def notes(self, prompt: str) -> list[str]:
        """What a session with this prompt does not honour, in sentences for its run."""
        return []

    @abstractmethod
    def briefing(self, happening: Happening, prompt: str) -> Json | None:
        """The reply that gives the model the profile's prompt. None if this event cannot."""

    @abstractmethod
    def stopping(self, happening: Happening, reason: str) -> Json:
        """The reply that refuses a prompt or a call. For other events it only tells the person."""

    def usage(self, happening: Happening, progress: Json) -> list[Request]:
        """The requests to a model since the last look. It updates `progress`, which is stored."""
        return []
