"""A server's config with its secrets filled in, and masking them in whatever it sends back."""

import re
from base64 import b64encode
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol
from urllib.parse import unquote

from agentsettings.common import masks
from agentsettings.common.characters import storable
from agentsettings.common.errors import Conflict, Refusal
from capabilities.mcps.wire import Json
from capabilities.models import Health, McpServer
from capabilities.secrets import references
from capabilities.secrets.references import secret_values

DEFAULT_TIMEOUT_SECONDS = 120
URL_LOGIN = re.compile(r"\w+://(?P<user>[^/?#:]*):?(?P<password>[^/?#]*)@")


class UpstreamError(Refusal):
    """A server could not be used. The message holds no secret."""

    status = 422

    def __init__(self, message: str, health: Health = Health.UNREACHABLE) -> None:
        super().__init__(message)
        self.health = health


class NotSent(UpstreamError):
    """The request cannot have reached the server, so it is not charged."""


class ToolChanged(NotSent):
    remedy = "An admin can review the change on the MCPs tab."

    def __init__(self) -> None:
        super().__init__("its server no longer defines it as it is pinned")


class Listener(Protocol):
    """A request's way back to the client that made it."""

    wants_progress: bool

    @property
    def log_level(self) -> str | None:
        """The least level to ask a stateless server for. None asks for no logs."""

    async def notify(self, method: str, params: Json) -> None:
        """Passes on progress or a log line. It puts in the client's own progress token."""

    async def elicit(self, params: Json) -> Json:
        """Puts the server's question to the client. It can take minutes, and always answers."""


@dataclass(frozen=True)
class Target:
    server_id: int
    name: str
    host_trusted: bool
    config: dict[str, Any] = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)
    beside_agent: bool = False

    @property
    def is_stdio(self) -> bool:
        return "command" in self.config

    @property
    def timeout(self) -> float:
        return float(self.config.get("timeout", DEFAULT_TIMEOUT_SECONDS))

    def redact(self, value: Any) -> Any:
        """The JSON value with this server's secrets masked, in keys too."""
        if isinstance(value, dict):
            return {self.redact(key): self.redact(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.redact(item) for item in value]
        if isinstance(value, str):
            for spelling in self._spellings:
                value = value.replace(spelling, masks.MASK)
        return value

    def error(self, problem: str, health: Health = Health.UNREACHABLE) -> UpstreamError:
        text = storable(self.redact(problem))[:1000]
        return UpstreamError(f"The MCP server “{self.name}” {text}", health)

    @cached_property
    def _spellings(self) -> tuple[str, ...]:
        secrets = self.secrets
        if login := URL_LOGIN.match(self.config.get("url", "")):  # It travels as a Basic header.
            pair = unquote(f"{login['user']}:{login['password']}")
            secrets += (b64encode(pair.encode()).decode(),)
        return masks.spellings(secrets)


def target_of(server: McpServer) -> Target:
    names = references.referenced_names(server.config)
    try:
        values = secret_values(server.workspace_id, names)
    except Conflict as unreadable:
        raise UpstreamError(str(unreadable), Health.NEEDS_SIGN_IN) from None
    if missing := [name for name in names if name not in values]:
        problem = f"The MCP server “{server.name}” needs the secret {', '.join(missing)}."
        raise UpstreamError(problem, Health.NEEDS_SIGN_IN)
    config = references.filled_in(server.config, values)
    hidden = tuple(values.values())
    return Target(server.pk, server.name, server.host_trusted, config, hidden, server.beside_agent)
