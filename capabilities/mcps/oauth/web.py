"""Requests to the addresses that a server names. Each is checked as the server's own is."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import aiohttp
from yarl import URL

from agentsettings.common.errors import Conflict, Refusal
from capabilities.mcps.client import addresses
from capabilities.mcps.client.http import pinned_request
from capabilities.mcps.config import is_web_address
from capabilities.models import McpServer
from capabilities.secrets.references import filled_in, referenced_names, secret_values

TIMEOUT_SECONDS = 15
MAX_REPLY_BYTES = 64 * 1024
MAX_ADDRESS_LENGTH = 2000
LOOPBACK = {"localhost", "127.0.0.1", "::1"}


class SignInError(Refusal):
    """The message holds no secret. `code` is the provider's name for it, if it refused."""

    status = 422

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Reply:
    status: int
    challenge: str
    document: dict[str, Any] = field(repr=False)
    """Empty unless the body is a JSON object."""


@dataclass(frozen=True)
class Site:
    """What signing in needs of a server's settings, with their secrets filled in."""

    url: str = field(repr=False)
    is_trusted: bool
    is_sse: bool = False
    given: dict[str, str] = field(default_factory=dict, repr=False)
    """The config's `oauth`."""

    @classmethod
    def of(cls, server: McpServer) -> "Site":
        config = {"url": server.config["url"], "oauth": server.config.get("oauth", {})}
        names = referenced_names(config)
        values = secret_values(server.workspace_id, names)
        if missing := [name for name in names if name not in values]:
            raise Conflict(f"“{server}” needs set-up: there is no secret {', '.join(missing)} yet.")
        config = filled_in(config, values)
        is_sse = server.config.get("type") == "sse"
        return cls(config["url"], server.host_trusted, is_sse, config["oauth"])

    def checked(self, address: str) -> tuple[URL, str | None]:
        """The URL, and the IP address to connect to. It waits on DNS."""
        url = parsed(address)
        is_near = url.host in LOOPBACK or url.origin() == parsed(self.url).origin()
        pinned = None
        try:
            if not self.is_trusted:
                pinned = addresses.public_address(url.raw_host or "")
        except addresses.Unresolved:
            raise SignInError(f"The host name {url.host} does not resolve.") from None
        except addresses.Private:
            raise SignInError(
                f"{url.host} is a private address. Someone with the host trust permission must "
                "connect the server first. If only its provider is private, name that as “issuer”."
            ) from None
        if url.scheme != "https" and not (self.is_trusted and is_near):
            raise SignInError(f"Signing in needs HTTPS, which {url.origin()} does not use.")
        return url, pinned

    def request(
        self,
        verb: str,
        address: str,
        headers: dict[str, str] | None = None,
        body: str | None = None,
    ) -> Reply:
        """Follows no redirect. Call it outside any transaction."""
        headers = {"accept": "application/json"} | (headers or {})
        with ThreadPoolExecutor(1) as thread:  # This thread may already be running an event loop.
            return thread.submit(asyncio.run, self._request(verb, address, headers, body)).result()

    async def _request(
        self, verb: str, address: str, headers: dict[str, str], body: str | None
    ) -> Reply:
        host = parsed(address).host
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS), aiohttp.ClientSession() as session:
                url, pinned = await asyncio.to_thread(self.checked, address)
                request = pinned_request(url, headers, pinned)
                async with session.request(verb, data=body, **request) as reply:
                    challenge = ", ".join(reply.headers.getall("www-authenticate", []))
                    return Reply(reply.status, challenge, await _document_in(reply, host))
        except TimeoutError:
            raise SignInError(f"{host} did not answer within {TIMEOUT_SECONDS} seconds.") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise SignInError(f"{host} could not be reached ({type(error).__name__}).") from None


def parsed(address: str) -> URL:
    try:
        if is_web_address(address) and len(address) <= MAX_ADDRESS_LENGTH:
            url = URL(address, encoded=address.isascii())
            if url.host and url.is_absolute():
                return url.with_user(None).with_fragment(None)
    except ValueError:
        pass
    raise SignInError("The server or its provider names an address that is not a web address.")


async def _document_in(reply: aiohttp.ClientResponse, host: str | None) -> dict[str, Any]:
    if reply.content_type in {"text/event-stream", "text/html"}:
        return {}
    body = b""
    async for chunk in reply.content.iter_any():
        if len(body := body + chunk) > MAX_REPLY_BYTES:
            raise SignInError(f"{host} sent a reply of over {MAX_REPLY_BYTES // 1024} KB.")
    try:
        document = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    return document if isinstance(document, dict) else {}
