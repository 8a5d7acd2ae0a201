"""One request to `/mcp`, on a connection of its own.

A kept connection may have died unseen, and then nobody could tell whether a write was sent.
"""

import base64
import os
import socket
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from functools import cache
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import NamedTuple
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from capabilities.mcps import wire
from capabilities.mcps.wire import SESSION_HEADER, Json

CONNECTING_SECONDS = 3
# A held call or a stream is never silent for this long.
SILENCE_SECONDS = 60

Hear = Callable[[Json], None]


class Away(Exception):
    """The gateway did not get the message."""


class Lost(Away):
    """It may have got the message, but its answer never came."""


class Refused(Exception):
    """It will not take this token, for the reason given."""


class Route(NamedTuple):
    url: str
    token: str
    headers: Mapping[str, str]


class Trip:
    """Another thread can cancel it, even before it has set out."""

    def __init__(self, patience: float = SILENCE_SECONDS) -> None:
        self.patience = patience
        self.route: Route | None = None
        self.session_id = ""
        """From the reply to `initialize`."""
        self.is_cancelled = False
        self.on_cancel: Callable[[], object] = lambda: None
        self._socket: socket.socket | None = None

    def outcome(self, route: Route, request: Json, hear: Hear = lambda message: None) -> Json:
        """The request's `result` or `error`. `hear` gets what comes ahead of that."""
        for heard in self.messages(route, request):
            if "method" in heard:
                hear(heard)
            elif "result" in heard or "error" in heard:
                return {key: heard[key] for key in heard.keys() & {"result", "error"}}
        raise Lost("the reply ended early")

    def messages(self, route: Route, message: Json | None) -> Iterator[Json]:
        """All that comes back. With no message, it opens the handshake era's stream."""
        headers = {
            **route.headers,
            "authorization": f"Bearer {route.token}",
            "accept": "application/json, text/event-stream",
            "content-type": "application/json",
        }
        try:
            connection, path = _connection_to(f"{route.url}/mcp")
            connection.connect()
        except (OSError, HTTPException, ValueError) as error:
            raise Away(_worded(error)) from None
        with closing(connection):
            self.route, self._socket = route, connection.sock
            if self.is_cancelled:
                raise Away("the client cancelled it")
            try:
                connection.sock.settimeout(self.patience)
                body = wire.encode({"jsonrpc": "2.0", **message}) if message else None
                with suppress(ConnectionError):  # One that is too large is answered early.
                    connection.request("POST" if body else "GET", path, body, headers)
                with connection.getresponse() as response:
                    self.session_id = response.getheader(SESSION_HEADER, "")
                    yield from _messages_in(response)
            except (OSError, HTTPException, ValueError, RecursionError) as error:
                raise Lost(_worded(error)) from None

    def cancel(self, notice: Json) -> None:
        """As the era does it: by a notification, or by hanging up."""
        self.is_cancelled = True
        self.on_cancel()
        if self.route and SESSION_HEADER in self.route.headers:
            tell(self.route, notice)
        elif self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)


def tell(route: Route, message: Json) -> None:
    """For what needs no answer. If it is lost, so is the request that it was about."""
    with suppress(Away, Refused):
        list(Trip().messages(route, message))


def _messages_in(response: HTTPResponse) -> Iterator[Json]:
    if response.status >= 500:
        raise Lost(f"status {response.status}")
    if response.getheader("content-type", "").startswith("text/event-stream"):
        yield {}  # It is open.
        yield from (_message(line[5:]) for line in response if line.startswith(b"data:"))
    elif body := response.read():
        message = _message(body)
        if response.status in (401, 403):
            raise Refused(message.get("detail", f"Status {response.status}."))
        yield message


def _message(data: bytes) -> Json:
    with suppress(ValueError):
        if isinstance(message := wire.decode(data), dict) and "jsonrpc" in message:
            return message
    raise ValueError("something else answered")  # Such as a hotel's sign-in page.


def _connection_to(url: str) -> tuple[HTTPConnection, str]:
    """And the path to ask for."""
    target = urlsplit(url)
    if target.scheme == "http":
        return HTTPConnection(target.netloc, timeout=CONNECTING_SECONDS), target.path
    proxies = {} if proxy_bypass(target.netloc) else getproxies()
    named = proxies.get("https") or proxies.get("all")
    proxy = urlsplit(named if "://" in named else f"//{named}") if named else None
    host = f"{proxy.hostname}:{proxy.port or 80}" if proxy else target.netloc
    connection = HTTPSConnection(host, timeout=CONNECTING_SECONDS, context=_trust())
    if proxy:
        login = base64.b64encode(unquote(f"{proxy.username}:{proxy.password or ''}").encode())
        headers = {"Proxy-Authorization": f"Basic {login.decode()}"} if proxy.username else {}
        connection.set_tunnel(target.netloc, headers=headers)
    return connection, target.path


@cache
def _trust() -> ssl.SSLContext:
    """The certificates that `agentsettings login` trusted."""
    if os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR"):
        return ssl.create_default_context()
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _worded(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
