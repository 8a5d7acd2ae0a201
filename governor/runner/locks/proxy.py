"""An HTTP proxy that reaches what the run needs and what its rules allow, and nothing else.

It goes by the host that a request names, and does not look inside a tunnel.
"""

import asyncio
import re
import socket
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import Self
from urllib.parse import SplitResult, unquote, urlsplit

import h11

from governor.protocol.outcomes import Line
from profiles.policy.locks import Denial, rule_against_host

OWN_MACHINE = ("localhost", "127.0.0.1", "::1")
PORTS = {"http": 80, "https": 443}
HOST = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63}){0,20}|[0-9a-f:.]{2,45}")
FOR_THIS_HOP = {b"connection", b"host", b"keep-alive", b"proxy-authorization", b"proxy-connection"}
CHUNK_BYTES = 64 * 1024
CONNECT_SECONDS = 30
MOST_REFUSALS_SAID = 20


@dataclass(frozen=True)
class Stream:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.writer.close()

    async def send(self, data: bytes | None) -> None:
        self.writer.write(data or b"")
        await self.writer.drain()


class Refusal(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        self.status, self.message = status, message


class Proxy:
    def __init__(
        self,
        denials: Sequence[Denial],
        needed: Iterable[str],
        environment: Mapping[str, str],
        say: Callable[[Line], None],
    ) -> None:
        """`needed` are URLs that no rule closes. `environment` may name the company's own proxy."""
        self.denials, self.environment, self.say = denials, environment, say
        self.needed: set[tuple[str, int]] = set()
        for url in needed:
            with suppress(ValueError):  # The CLI will have more to say about it.
                self.needed.add(_address_of(urlsplit(url)))
        self._refused: set[str] = set()

    async def answer(self, client: Stream) -> None:
        """One request for each connection, so that no second one can go unchecked."""
        parser = h11.Connection(h11.SERVER)
        try:
            if isinstance(request := await _next_event(parser, client), h11.Request):
                passing = self._tunnel if request.method == b"CONNECT" else self._pass_on
                await passing(request, parser, client)
        except (h11.ProtocolError, ValueError):
            await client.send(_reply(HTTPStatus.BAD_REQUEST, "This is not a request for a proxy."))
        except Refusal as refusal:
            await client.send(_reply(refusal.status, refusal.message))

    async def _tunnel(self, request: h11.Request, parser: h11.Connection, client: Stream) -> None:
        host, port = _address_of(urlsplit(f"https://{request.target.decode()}"))
        server, upstream = await self._connect("https", host, port)
        with server:
            if upstream:  # Its reply goes to the client as it is.
                target = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
                headers = [(b"Host", target.encode()), *_login_to(upstream)]
                opening = h11.Request(method="CONNECT", target=target, headers=headers)
                await server.send(h11.Connection(h11.CLIENT).send(opening))
                await client.send(reply := await _head_from(server))
                if not re.match(rb"HTTP/\S+ 2", reply):
                    return
            else:
                await client.send(b"HTTP/1.1 200 Connection established\r\n\r\n")
            await server.send(parser.trailing_data[0])
            await splice(client, server)

    async def _pass_on(self, request: h11.Request, parser: h11.Connection, client: Stream) -> None:
        url = urlsplit(request.target.decode())
        if url.scheme != "http" or "@" in url.netloc:
            raise ValueError(url)
        server, upstream = await self._connect("http", *_address_of(url))
        path = url._replace(scheme="", netloc="", path=url.path or "/").geturl()
        headers = [(b"Host", url.netloc.encode()), (b"Connection", b"close"), *_login_to(upstream)]
        headers += [each for each in request.headers if each[0] not in FOR_THIS_HOP]
        target = f"http://{url.netloc}{path}" if upstream else path
        with server:
            sender = h11.Connection(h11.CLIENT)
            await server.send(
                sender.send(h11.Request(method=request.method, target=target, headers=headers))
            )
            body = asyncio.create_task(_send_body(parser, client, sender, server))
            try:
                await _copy(server, client)
            finally:
                body.cancel()

    async def _connect(
        self, scheme: str, host: str, port: int
    ) -> tuple[Stream, SplitResult | None]:
        """A connection to the host, or else to the company's proxy, which is then returned too."""
        is_needed = (host, port) in self.needed
        if not is_needed:
            self._require_allowed(host, self.denials)
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                if upstream := self._upstream_for(scheme, host):
                    ends = await asyncio.open_connection(
                        *_address_of(upstream), ssl=upstream.scheme == "https"
                    )
                    return Stream(*ends), upstream
                addresses = await _resolve(host, port)
                # A denied address stays denied under any name. A list of hosts holds only names.
                naming = [each for each in self.denials if "*" not in each["patterns"]]
                for address in [] if is_needed else addresses:
                    self._require_allowed(address, naming)
                return await _first_to_answer(addresses, port), None
        except OSError as error:
            why = error.strerror or "no answer"
            raise Refusal(HTTPStatus.BAD_GATEWAY, f"Cannot reach {host}: {why}.") from None

    def _require_allowed(self, host: str, denials: Sequence[Denial]) -> None:
        if rule := rule_against_host(denials, host):
            message = f"The rule “{rule}” kept this run from reaching {host}."
            if host not in self._refused and len(self._refused) < MOST_REFUSALS_SAID:
                self._refused.add(host)
                self.say(Line("notice", message))
            raise Refusal(HTTPStatus.FORBIDDEN, message)

    def _upstream_for(self, scheme: str, host: str) -> SplitResult | None:
        def variable(name: str) -> str:
            return self.environment.get(name) or self.environment.get(name.upper(), "")

        address = variable(f"{scheme}_proxy") or variable("all_proxy")
        direct = [
            name.lstrip("*.") for name in re.findall(r"[^\s,]+", variable("no_proxy").lower())
        ]
        is_direct = any(not name or f".{host}".endswith(f".{name}") for name in direct)
        if not address or is_direct or host in OWN_MACHINE:
            return None
        upstream = urlsplit(address if "://" in address else f"http://{address}")
        if upstream.scheme not in PORTS:
            raise Refusal(HTTPStatus.BAD_GATEWAY, "The runner's own proxy must be an HTTP proxy.")
        return upstream


async def splice(client: Stream, server: Stream) -> None:
    """Joins the two until the server has no more to say."""
    with server:
        sending = asyncio.create_task(_copy(client, server))
        try:
            await _copy(server, client)
        finally:
            sending.cancel()


async def _copy(source: Stream, sink: Stream) -> None:
    try:
        while data := await source.reader.read(CHUNK_BYTES):
            await sink.send(data)
        if sink.writer.can_write_eof():
            sink.writer.write_eof()
            return
    except OSError:
        pass
    sink.writer.close()


async def _send_body(
    parser: h11.Connection, client: Stream, sender: h11.Connection, server: Stream
) -> None:
    try:
        while isinstance(part := await _next_event(parser, client), h11.Data):
            await server.send(sender.send(part))
        await server.send(sender.send(h11.EndOfMessage()))
    except (OSError, h11.ProtocolError):
        server.writer.close()


async def _next_event(parser: h11.Connection, client: Stream) -> object:
    while (event := parser.next_event()) is h11.NEED_DATA:
        parser.receive_data(await client.reader.read(CHUNK_BYTES))
    return event


async def _head_from(upstream: Stream) -> bytes:
    try:
        return await upstream.reader.readuntil(b"\r\n\r\n")
    except (asyncio.IncompleteReadError, asyncio.LimitOverrunError):
        raise Refusal(HTTPStatus.BAD_GATEWAY, "The runner's own proxy did not answer.") from None


async def _resolve(host: str, port: int) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return [str(address[0]).removeprefix("::ffff:") for *_, address in found]


async def _first_to_answer(addresses: list[str], port: int) -> Stream:
    for address in addresses[:-1]:
        with suppress(OSError):
            async with asyncio.timeout(CONNECT_SECONDS / 10):
                return Stream(*await asyncio.open_connection(address, port))
    return Stream(*await asyncio.open_connection(addresses[-1], port))


def _address_of(url: SplitResult) -> tuple[str, int]:
    host = (url.hostname or "").removesuffix(".")
    if not HOST.fullmatch(host) or url.scheme not in PORTS:
        raise ValueError(url)
    return host, url.port or PORTS[url.scheme]


def _login_to(upstream: SplitResult | None) -> list[tuple[bytes, bytes]]:
    if not (upstream and upstream.username):
        return []
    login = unquote(f"{upstream.username}:{upstream.password or ''}")
    return [(b"Proxy-Authorization", b"Basic " + b64encode(login.encode()))]


def _reply(status: HTTPStatus, message: str) -> bytes:
    body = f"{message}\n".encode()
    headers = f"Content-Type: text/plain; charset=utf-8\r\nContent-Length: {len(body)}"
    head = f"HTTP/1.1 {status} {status.phrase}\r\nConnection: close\r\n{headers}\r\n\r\n"
    return head.encode() + body
