"""A server's config with its secrets filled in, and masking them in whatever it sends back."""

import hashlib
import json
import re
from base64 import b64encode
from collections.abc import Container
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Protocol
from urllib.parse import unquote

from agentsettings.common import masks
from agentsettings.common.characters import storable
from agentsettings.common.errors import Refusal
from capabilities.mcps.wire import Json
from capabilities.models import Health, Sharing

DEFAULT_TIMEOUT_SECONDS = 120
URL_LOGIN = re.compile(r"\w+://(?P<user>[^/?#:]*):?(?P<password>[^/?#]*)@")
ALPHANUMERIC = re.compile(r"[A-Za-z0-9]+")
ESCAPED_ALPHANUMERIC = re.compile(r"\\u00(?:3[0-9]|[46][1-9a-fA-F]|[57][0-9aA])")


class UpstreamError(Refusal):
    """A server could not be used. The message holds no secret.

    `health` is HEALTHY if the failure says nothing against the server.
    """

    status = 422

    def __init__(self, message: str, health: Health = Health.UNREACHABLE) -> None:
        super().__init__(message)
        self.health = health


class NotSent(UpstreamError):
    """The request cannot have reached the server, so it is not charged."""


class NeedsCredential(NotSent):
    """The person has no credential that the server takes. That says nothing against the server."""

    def __init__(self, message: str, health: Health = Health.HEALTHY) -> None:
        """It has another `health` if what is missing is the workspace's sign-in."""
        super().__init__(message, health)


class ToolChanged(NotSent):
    def __init__(self, target: "Target") -> None:
        if target.person_id:
            problem = "its server does not offer it to this run's person as it is pinned"
            self.remedy = "If it has changed, an admin can refresh the server on the MCPs tab."
        else:
            problem = "its server no longer defines it as it is pinned"
            self.remedy = "An admin can review the change on the MCPs tab."
        super().__init__(problem, Health.HEALTHY)


class Listener(Protocol):
    """A request's way back to the client that made it."""

    wants_progress: bool
    is_on_its_way: bool
    """Set just before the request is first written. Until then, a cancelled call is not charged."""

    @property
    def log_level(self) -> str | None:
        """The least level to ask a server for. None asks for no logs."""

    async def notify(self, method: str, params: Json) -> None:
        """Passes on progress or a log line. It puts in the client's own progress token."""

    async def elicit(self, params: Json, key: str = "question") -> Json:
        """Puts the server's question to the client. It can take minutes, and always answers.

        `key` is the question's name, if a stateless server gave it one.
        """


class Bearer(Protocol):
    """The access token of a sign-in by OAuth. Getting one can raise a `Failure`."""

    grant_id: int
    secrets: tuple[str, ...]
    """Its present tokens, and the last few before them."""

    async def token(self) -> str: ...

    async def replace(self, rejected: str) -> bool:
        """Whether there is now another token to try."""

    async def note_refusal(self, scopes: str = "") -> None:
        """The server wants a new sign-in, which is to ask for these scopes too."""


@dataclass(frozen=True)
class Target:
    server_id: int
    name: str
    host_trusted: bool
    config: dict[str, Any] = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)
    beside_agent: bool = False
    sharing: Sharing = Sharing.RUN
    ordinary: frozenset[str] = field(default=frozenset(), repr=False)
    """The secrets that are plain words and no credential, such as a team's name."""
    person_id: int | None = None
    """Whose own credentials it carries. None if it is the same for everyone."""
    bearer: Bearer | None = field(default=None, repr=False)

    @property
    def key(self) -> tuple[int, int | None]:
        """Targets with different keys never share a connection, a session or a child."""
        return self.server_id, self.person_id

    @property
    def is_stdio(self) -> bool:
        return "command" in self.config

    @property
    def timeout(self) -> float:
        return float(self.config.get("timeout", DEFAULT_TIMEOUT_SECONDS))

    @cached_property
    def fingerprint(self) -> str:
        """A session is used only under the settings that it was opened with."""
        settings = [self.config, self.host_trusted, self.sharing]
        if self.bearer:  # Not its token, since a session outlives a refresh.
            settings.append(self.bearer.grant_id)
        return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()

    def may_be_in(self, json_text: str) -> bool:
        """Whether JSON may hold a secret, however it is escaped. Far quicker than `redact`."""
        if not (telltales := _telltales(self._spellings)):
            return False
        is_told = any(telltale in json_text for telltale in telltales)
        return is_told or ESCAPED_ALPHANUMERIC.search(json_text) is not None

    def redact(self, value: Any, naming: Container[str] = (), is_name: bool = False) -> Any:
        """The JSON value with this server's secrets masked.

        Keys are names, and so is what the keys in `naming` hold. Ordinary words stay in names.
        """
        if isinstance(value, dict):
            return {
                self.redact(key, is_name=True): self.redact(item, naming, key in naming)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self.redact(item, naming, is_name) for item in value]
        if isinstance(value, str):
            for spelling in self._spellings:
                if spelling in value and not (is_name and spelling in self.ordinary):
                    value = value.replace(spelling, masks.MASK)
        return value

    def error(
        self, problem: str, health: Health = Health.UNREACHABLE, *, was_sent: bool = True
    ) -> UpstreamError:
        text = f"The MCP server “{self.name}” {storable(self.redact(problem))[:1000].strip()}"
        return (UpstreamError if was_sent else NotSent)(text, health)

    @property
    def _spellings(self) -> tuple[str, ...]:
        if self.bearer:
            return masks.spellings(self.secrets + self.bearer.secrets)
        return self._fixed_spellings

    @cached_property
    def _fixed_spellings(self) -> tuple[str, ...]:
        secrets = self.secrets
        if login := URL_LOGIN.match(self.config.get("url", "")):  # It travels as a Basic header.
            pair = unquote(f"{login['user']}:{login['password']}")
            secrets += (b64encode(pair.encode()).decode(),)
        return masks.spellings(secrets)


@lru_cache(maxsize=256)
def _telltales(spellings: tuple[str, ...]) -> frozenset[str]:
    """The longest part of each spelling that no JSON writer has a reason to escape."""
    return frozenset(max(ALPHANUMERIC.findall(each), key=len, default="") for each in spellings)
