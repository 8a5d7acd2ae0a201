"""Reaching a remote server."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from capabilities.upstream import addresses
from capabilities.upstream.targets import Target
from capabilities.upstream.transport import Transport

MAX_EVENT_BYTES = 16 * 1024 * 1024


class Unauthorized(httpx2.RequestError):
    pass


class SessionLost(httpx2.RequestError):
    """The server has forgotten our session, and so did not act on the request."""


class Redirected(httpx2.RequestError):
    pass


class TellingTransport(Transport):
    """Names the failures that the SDK would blur."""

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        response = await super().handle_async_request(request)
        if request.method != "DELETE" and (failure := self._failure(request, response.status_code)):
            await response.aclose()
            raise failure(f"HTTP {response.status_code}")
        return response

    def _failure(self, request: httpx2.Request, status: int) -> type[httpx2.RequestError] | None:
        if status in {401, 403}:
            return Unauthorized
        # The protocol says 404. Servers built on the TypeScript examples say 400.
        if status in {400, 404} and "mcp-session-id" in request.headers:
            return SessionLost
        return Redirected if self.pinned_address and 300 <= status < 400 else None


@asynccontextmanager
async def remote_streams(target: Target) -> AsyncIterator[Any]:
    url = target.config["url"]
    transport = TellingTransport(None if target.host_trusted else await _public_address(target))
    client = httpx2.AsyncClient(
        headers=target.config.get("headers"), transport=transport, trust_env=False
    )
    if target.config.get("type") == "sse":
        async with sse_client(
            url,
            httpx_client_factory=lambda *_, **__: client,
            max_sse_event_size=MAX_EVENT_BYTES,
        ) as streams:
            yield streams
    else:
        async with (
            client,
            streamable_http_client(
                url,
                http_client=client,
                max_sse_event_size=MAX_EVENT_BYTES,
                keep_open_on_network_error=True,
            ) as streams,
        ):
            yield streams


async def _public_address(target: Target) -> str:
    host = httpx2.URL(target.config["url"]).host
    try:
        return await asyncio.to_thread(addresses.public_address, host)
    except addresses.Unresolved:
        raise target.error("has a host name that does not resolve.") from None
    except addresses.Private:
        raise target.error(
            "resolves to a private address. Someone with the host trust permission must connect it."
        ) from None
