"""The SDK's HTTP requests, carried by aiohttp: httpx's own transport costs far more CPU."""

import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from functools import cache

import aiohttp
import httpx2
from yarl import URL


class Transport(httpx2.AsyncBaseTransport):
    def __init__(self, pinned_address: str | None) -> None:
        """With `pinned_address`, every request goes there, which leaves DNS no second chance."""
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


class _Body(httpx2.AsyncByteStream):
    def __init__(self, reply: aiohttp.ClientResponse) -> None:
        self._reply = reply

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with _as_transport_error():
            async for chunk in self._reply.content.iter_any():
                yield chunk

    async def aclose(self) -> None:
        self._reply.release()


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
