"""Reaching a remote MCP server over HTTP."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import cache
from typing import Any

import aiohttp
import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from yarl import URL

from capabilities.mcps.client import addresses
from capabilities.mcps.client.targets import Target

MAX_EVENT_BYTES = 16 * 1024 * 1024


class Unauthorized(httpx2.RequestError):
    pass


class SessionLost(httpx2.RequestError):
    """The server has forgotten our session, and so did not act on the request."""


class Redirected(httpx2.RequestError):
    pass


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


class Transport(httpx2.AsyncBaseTransport):
    """Sends httpx requests with aiohttp, because httpx's own transport costs far more CPU."""

    def __init__(self, pinned_address: str | None) -> None:
        """With `pinned_address`, every request goes there, so DNS cannot point it elsewhere."""
        self.pinned_address = pinned_address
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            # Each call has its own deadline, and an event stream is idle for long stretches.
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=10),
        )

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url = URL(str(request.url), encoded=True).with_user(None)
        is_secure = url.scheme == "https"
        with _as_transport_error():
            reply = await self._session.request(
                request.method,
                url.with_host(self.pinned_address) if self.pinned_address else url,
                headers=request.headers.multi_items(),
                data=await request.aread() or None,
                allow_redirects=False,
                ssl=_trust_store() if is_secure else True,
                server_hostname=url.raw_host if is_secure else None,
            )
        return httpx2.Response(reply.status, headers=reply.raw_headers, stream=_Body(reply))

    async def aclose(self) -> None:
        await self._session.close()


class TellingTransport(Transport):
    """Raises a distinct error for each failure that the SDK would report as a generic one."""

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


class _Body(httpx2.AsyncByteStream):
    def __init__(self, reply: aiohttp.ClientResponse) -> None:
        self._reply = reply

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with _as_transport_error():
            async for chunk in self._reply.content.iter_any():
                yield chunk

    async def aclose(self) -> None:
        self._reply.release()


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


@contextmanager
def _as_transport_error() -> Iterator[None]:
    try:
        yield
    except aiohttp.ClientConnectorError as error:
        raise httpx2.ConnectError(f"cannot connect ({error.os_error})") from None
    except (aiohttp.ClientError, ValueError) as error:
        raise httpx2.TransportError(f"the exchange broke off ({type(error).__name__})") from None


@cache
def _trust_store() -> ssl.SSLContext:
    return httpx2.create_ssl_context()
