"""A server's config with its secrets filled in, and keeping those secrets from coming back out."""

import json
import re
from base64 import b64encode
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import quote, unquote

from agentsettings.characters import storable
from agentsettings.errors import Conflict
from capabilities import references
from capabilities.models import Health, McpServer
from capabilities.secrets.values import secret_values
from capabilities.upstream.errors import UpstreamError

DEFAULT_TIMEOUT_SECONDS = 120
REDACTED = "[redacted]"
# A shorter value is no credential, and hiding it would garble ordinary text.
SHORTEST_REDACTED = 6
AUTH_SCHEME = re.compile(r"^(bearer|basic|token) +", re.IGNORECASE)
URL_LOGIN = re.compile(r"\w+://(?P<user>[^/?#:]*):?(?P<password>[^/?#]*)@")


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
        """Any JSON value, keys included."""
        if isinstance(value, dict):
            return {self.redact(key): self.redact(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.redact(item) for item in value]
        if isinstance(value, str):
            for spelling in self._spellings:
                value = value.replace(spelling, REDACTED)
        return value

    def error(self, problem: str, health: Health = Health.UNREACHABLE) -> UpstreamError:
        text = storable(self.redact(problem))[:1000]
        return UpstreamError(f"The MCP server “{self.name}” {text}", health)

    @cached_property
    def _spellings(self) -> list[str]:
        # A header's value is often echoed without its scheme.
        parts = {part for s in self.secrets for part in (s, AUTH_SCHEME.sub("", s))}
        if login := URL_LOGIN.match(self.config.get("url", "")):  # It travels as a Basic header.
            parts.add(b64encode(unquote(f"{login['user']}:{login['password']}").encode()).decode())
        spellings = {
            spelling
            for part in parts
            if len(part) >= SHORTEST_REDACTED
            for spelling in (part, json.dumps(part)[1:-1], quote(part, safe=""), quote(part))
        }
        return sorted(spellings, key=len, reverse=True)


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
