"""Reaching a remote MCP server: by Streamable HTTP, or by the older SSE transport."""

import asyncio
import os
import re
import ssl
import sys
from base64 import b64encode
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import cache
from typing import Any

import aiohttp
import truststore
from aiohttp import ClientResponse
from yarl import URL

from capabilities.mcps import wire
from capabilities.mcps.client import addresses
from capabilities.mcps.client.channel import (
    HANDSHAKES,
    Channel,
    CutOff,
    Failure,
    Pending,
    SessionLost,
    messages_in,
)
from capabilities.mcps.client.framing import Body, Events, Oversize
from capabilities.mcps.client.targets import Target
from capabilities.mcps.wire import Json, RpcError
from capabilities.models import Health

# Not a message of the protocol: the session's lists need checking before its next call.
IN_DOUBT = "gateway/in_doubt"

CONNECT_SECONDS = 10
BRIEF_SECONDS = 10
MAX_ERROR_BYTES = 64 * 1024
MAX_REDIRECTS = 3
MAX_FAILED_RESUMES = 2
POSTING = {"accept": "application/json, text/event-stream", "content-type": "application/json"}
LISTENING = {"accept": "text/event-stream"}

# The protocol says 404 for a forgotten session. Servers built on the SDKs' examples say 400, and
# one of these. A tool's own complaint about some other session must not match.
SESSION_FORGOTTEN = re.compile(
    r"""(?:(?:bad\ request|not\ found|error)\W+)?
    (?: no\ (?:valid|transport\ found\ for)\ session.*
      | (?:(?:invalid|unknown|expired|missing)(?:\ or)?\ )+ (?:mcp[ -])?session(?:[ -]?id)?
      | (?:mcp[ -])?session(?:[ -]?id)?\ (?:not\ found|(?:has\ )?expired)(?:\ or\ expired)?
      | server\ not\ initialized
    )\W*""",
    re.IGNORECASE | re.VERBOSE,
)
ABOUT_THE_SESSION = re.compile(r"(?:not found\W+)?(?:mcp[ -])?session\b", re.IGNORECASE)
BEARER_SCHEME = re.compile(r"(?:^|,)\s*bearer\s", re.IGNORECASE)
PARAMETER = re.compile(r"""\s*+([\w-]++)\s*+=\s*+(?:"((?:[^"\\]|\\.)*+)"|([^\s,]*+))[\s,]*+""")


class Refused(RpcError):
    """A JSON-RPC error that came with an HTTP error."""

    status = 0


class Web:
    """The HTTP connections that all of a worker's remote sessions draw on."""

    def __init__(self) -> None:
        # Shorter than the five seconds after which most servers close an idle connection.
        self.kept_alive = _client(aiohttp.TCPConnector(limit=0, keepalive_timeout=4))
        # A server can close a kept connection just as a request leaves, and nobody can then tell
        # whether it arrived. A read is sent again. A write cannot be, so it gets a new connection.
        self.fresh = _client(aiohttp.TCPConnector(limit=0, force_close=True))

    async def aclose(self) -> None:
        await self.kept_alive.close()
        await self.fresh.close()


def may_mean_forgotten(error: Exception) -> bool:
    """Of a listing that failed. Some servers refuse an unknown session in these ways."""
    if isinstance(error, Failure | Refused):
        return error.status in {400, 401, 403, 404, 500}
    return isinstance(error, RpcError)


def pinned_request(url: URL, headers: dict[str, str], address: str | None) -> dict[str, Any]:
    """aiohttp's arguments for a request that goes to `address`, whatever DNS says later."""
    secure = {"ssl": _trust_store(), "server_hostname": url.raw_host}
    return {
        "url": url.with_host(address) if address else url,
        "headers": headers | {"host": url.host_port_subcomponent} if address else headers,
        "allow_redirects": False,
        **(secure if url.scheme == "https" else {}),
    }


def basic_login(user: str, password: str) -> str:
    return f"Basic {b64encode(f'{user}:{password}'.encode()).decode()}"


def challenge_in(header: str) -> dict[str, str]:
    """The parameters of the Bearer challenge in a `WWW-Authenticate` header."""
    parameters, found = {}, BEARER_SCHEME.search(header)
    while found and (found := PARAMETER.match(header, found.end())):
        parameters[found[1].lower()] = re.sub(r"\\(.)", r"\1", found[2] or found[3] or "")
    return parameters


class Remote(Channel):
    """What the two transports share."""

    def __init__(self, target: Target, on_notice: Callable[[str, Json], None], web: Web) -> None:
        super().__init__(target, on_notice)
        self._web, self.url = web, URL()
        self._address: str | None = None
        self._headers = {k.lower(): v for k, v in target.config.get("headers", {}).items()}
        # Each call has its own deadline, and an event stream is idle for long stretches.
        self._timeout = aiohttp.ClientTimeout(connect=min(CONNECT_SECONDS, target.timeout / 2))

    async def open(self) -> None:
        try:
            url = URL(text := self.target.config["url"], encoded=text.isascii())
            self.url = url.with_user(None).with_fragment(None)
        except ValueError:
            raise Failure("has an address that is not valid.") from None
        if url.user or url.password:
            self._headers["authorization"] = basic_login(url.user or "", url.password or "")
        if self.target.host_trusted:
            return
        try:
            self._address = await asyncio.to_thread(addresses.public_address, url.raw_host or "")
        except addresses.Unresolved:
            raise Failure("has a host name that does not resolve.") from None
        except addresses.Private:
            raise Failure(
                "resolves to a private address. "
                "Someone with the host trust permission must connect it."
            ) from None

    async def close(self) -> None:
        self.end(CutOff("was disconnected."))
        await self.tasks.finish(1)  # A cancellation may be on its way.

    async def send(self, message: Json) -> None:
        async with asyncio.timeout(BRIEF_SECONDS):
            try:
                reply = await self._http("POST", POSTING, message)
            except CutOff:
                reply = await self._http("POST", POSTING, message, is_fresh=True)
            _let_go(reply)

    async def _http(
        self,
        verb: str,
        headers: dict[str, str],
        message: Json | None = None,
        is_fresh: bool = False,
        writes: bool = False,
    ) -> ClientResponse:
        """If the server rejects a sign-in's token, that is replaced. Only a read is sent again."""
        if (bearer := self.target.bearer) is None:
            return await self._exchange(verb, headers, message, is_fresh)

        async def send(token: str) -> ClientResponse:
            signed = headers | {"authorization": f"Bearer {token}"}
            return await self._exchange(verb, signed, message, is_fresh)

        reply = await send(token := await bearer.token())
        # Some servers that have no stream to listen to say so with 401.
        if reply.status == 401 and (verb == "POST" or self.is_local):
            reply.close()
            if not await bearer.replace(token):
                await bearer.note_refusal()
                problem = "needs a new sign-in: it refused the last one's token."
                raise Failure(problem, Health.NEEDS_SIGN_IN, may_have_acted=False)
            if writes:
                problem = "refused the call for its token, which has now been renewed. Call again."
                raise Failure(problem, Health.HEALTHY, may_have_acted=False)
            if (reply := await send(await bearer.token())).status == 401:
                await bearer.note_refusal()
        if reply.status == 403:
            challenge = challenge_in(reply.headers.get("www-authenticate", ""))
            if challenge.get("error") == "insufficient_scope":
                reply.close()
                await bearer.note_refusal(scope := challenge.get("scope", ""))
                problem = f"needs a new sign-in that allows more ({scope[:200] or 'unnamed'})."
                if "scopes" in self.target.config.get("oauth", {}):
                    problem += " If the server's “scopes” lack that, an admin must add it first."
                raise Failure(problem, Health.NEEDS_SIGN_IN, may_have_acted=False)
        return reply

    async def _exchange(
        self, verb: str, headers: dict[str, str], message: Json | None, is_fresh: bool
    ) -> ClientResponse:
        headers = self._headers | headers
        if self.version and not self.is_local:
            headers["mcp-protocol-version"] = self.version
        if self.session_id:
            headers["mcp-session-id"] = self.session_id
        try:
            return await (self._web.fresh if is_fresh else self._web.kept_alive).request(
                verb,
                data=message and wire.encode(message),
                timeout=self._timeout,
                **pinned_request(self.url, headers, self._address),
            )
        except aiohttp.ClientConnectorError as error:
            problem = f"failed: cannot connect ({error.os_error})."
        except aiohttp.ConnectionTimeoutError:
            problem = "failed: cannot connect (it did not answer)."
        except (aiohttp.NonHttpUrlClientError, ValueError):
            problem = "has an address or a header that is not valid."
        except (aiohttp.ClientError, OSError) as error:
            raise _broke_off(error) from None
        raise Failure(problem, may_have_acted=False)

    async def _first_http(
        self, verb: str, headers: dict[str, str], message: Json | None = None
    ) -> ClientResponse:
        """A trusted server may move a new session within its origin, as from /mcp to /mcp/."""
        for _ in range(MAX_REDIRECTS):
            reply = await self._http(verb, headers, message, is_fresh=self.is_local)
            keeps_verb = reply.status in {307, 308} or (verb == "GET" and reply.status // 100 == 3)
            moved = keeps_verb and self._within_origin(reply.headers.get("location", ""))
            if not moved or not self.target.host_trusted:
                break
            reply.close()
            self.url = moved
        return reply

    async def _post(
        self, message: Json, pending: Pending, headers: dict[str, str]
    ) -> ClientResponse:
        """Raises unless the server takes the request."""
        call = pending.call
        call.times_sent += 1
        try:
            if pending.method in HANDSHAKES and not self.is_local:
                reply = await self._first_http("POST", headers, message)
            else:
                is_fresh = call.writes or call.times_sent > 1
                reply = await self._http("POST", headers, message, is_fresh, call.writes)
            if reply.status >= 300:
                raise await self._refusal(reply, pending)
        except Failure as failure:
            if isinstance(failure, SessionLost) or not (failure.may_have_acted or failure.status):
                call.times_sent -= 1
            raise
        return reply

    async def _refusal(self, reply: ClientResponse, pending: Pending | None) -> Exception:
        status, (error, reason) = reply.status, await self._reason(reply)
        said = f"HTTP {status}{reason and ': '}{reason[:500].rstrip('.')}"
        wait = self.target.redact(reply.headers.get("retry-after", ""))[:40]
        retry = wait and f" Retry after {wait}{' seconds' * wait.isdigit()}."
        if pending and self._is_forgotten(status, error, reason, pending.method):
            return SessionLost(f"failed: {said}.")
        if status == 401 or (status == 403 and not error):
            problem = f"needs sign-in: it refused our credentials ({said}).{retry}"
            return Failure(problem, Health.NEEDS_SIGN_IN, may_have_acted=False, status=status)
        if status < 400:
            problem = "redirects. Configure the address that it redirects to."
            return Failure(problem, may_have_acted=status == 303, status=status)
        if error is None:
            health = Health.HEALTHY if status in {400, 409, 413, 422, 429} else Health.UNREACHABLE
            return Failure(
                f"failed: {said}.{retry}", health, may_have_acted=status >= 500, status=status
            )
        if status >= 500 and pending and pending.call.writes:
            retry += " The call may have taken effect."
        if wait and isinstance(error.data, dict | None):
            after = int(wait) if wait.isdecimal() else wait
            error.data = {"retryAfter": after} | (error.data or {})
        refused = Refused(error.code, error.message + retry, error.data)
        refused.status = status
        return refused

    async def _reason(self, reply: ClientResponse) -> tuple[RpcError | None, str]:
        """The JSON-RPC error in an HTTP error's body, if it has one, and what the body says."""
        body = b""
        with suppress(CutOff):
            async for chunk in _chunks(reply):
                if len(body := body + chunk) > MAX_ERROR_BYTES:
                    return None, ""
        text = wire.whole_characters(body.decode("utf-8-sig", "replace"))
        for message in messages_in(text):
            if message.get("error") is not None:
                error = self.error_in(message)
                is_rpc = isinstance(message["error"], dict) and "code" in message["error"]
                return error if is_rpc or "jsonrpc" in message else None, error.message
        # A page of HTML says nothing that its status does not.
        is_page = text.lstrip().startswith("<")
        return None, "" if is_page else " ".join(self.target.redact(text).split())

    def _is_forgotten(self, status: int, error: RpcError | None, reason: str, method: str) -> bool:
        """True for a call only if it is certain, because the call is then sent again."""
        if method in HANDSHAKES:
            return False
        if self.holds_state and (
            (status == 404 and (not error or ABOUT_THE_SESSION.match(reason)))
            or (status in {400, 404} and SESSION_FORGOTTEN.fullmatch(reason))
        ):
            return True
        is_ordinary = error and error.code in {wire.METHOD_NOT_FOUND, wire.INVALID_PARAMS}
        if is_ordinary or status not in {400, 404, 410}:
            return False
        # Servers say it in many other ways. Listing is harmless, so that settles it.
        if method != "tools/list":
            self.on_notice(IN_DOUBT, {})
        return method == "tools/list"

    def _within_origin(self, location: str) -> URL | None:
        with suppress(ValueError):
            url = self.url.join(URL(location, encoded=location.isascii()))
            here, there = ((each.scheme, each.host, each.port) for each in (self.url, url))
            is_upgrade = (here, there) == (("http", url.host, 80), ("https", url.host, 443))
            if location and (here == there or is_upgrade) and not (url.user or url.password):
                return url
        return None


class Streamable(Remote):
    """Each request is a POST, whose reply is JSON or a stream of events."""

    probe_seconds = 5
    is_local = False

    async def carry(self, message: Json, pending: Pending) -> None:
        headers = POSTING
        if self.is_stateless or pending.method == "server/discover":
            headers = POSTING | _stateless_headers(message) | pending.call.headers
        reply = await self._post(message, pending, headers)
        if pending.method == "initialize":
            self.session_id = reply.headers.get("mcp-session-id", "")
        events = Events()
        try:
            await self._read(reply, events, pending)
        except CutOff:
            if not events.last_id or self.is_stateless:
                raise
            await self._resume(events, pending)

    def error_in(self, message: Json) -> RpcError:
        error = super().error_in(message)
        if self.session_id and "session" in error.message.lower():
            self.on_notice(IN_DOUBT, {})
        return error

    async def listen(self) -> bool:
        """Hears a session's GET stream until it ends. False if the server has none."""
        reply = await self._http("GET", LISTENING, is_fresh=True)
        if reply.status != 200 or reply.content_type == "application/json":
            reply.close()
            return reply.status in {409, 429, 502, 503, 504}  # With 409, another worker has it.
        events = Events()
        async for chunk in _chunks(reply):
            for data in events.feed(chunk):
                self.receive(data)
        return True

    async def end_session(self) -> None:
        if self.session_id:
            with suppress(Failure, TimeoutError):
                async with asyncio.timeout(min(BRIEF_SECONDS, self.target.timeout)):
                    _let_go(await self._http("DELETE", {}))

    async def _read(self, reply: ClientResponse, events: Events, pending: Pending) -> None:
        body = Body(events)
        try:
            while not pending.reply.done() and (chunk := await reply.content.readany()):
                for data in body.feed(chunk):
                    self.receive(data, pending)
        except (aiohttp.ClientError, OSError) as error:
            raise _broke_off(error) from None
        finally:
            if reply.content.is_eof() or (pending.reply.done() and body.is_stream):
                _let_go(reply)
            else:
                reply.close()
        for data in () if pending.reply.done() else body.end():
            self.receive(data, pending)
        # After a 202, the answer may yet come on the GET stream.
        if pending.reply.done() or (reply.status == 202 and self.session_id):
            return
        if reply.content_type == "text/event-stream" or events.last_id:
            raise CutOff("failed: its reply ended before the answer.")
        raise Failure(f"failed: its reply is not an MCP answer ({reply.content_type}).")

    async def _resume(self, events: Events, pending: Pending) -> None:
        """Asks for the rest of a stream. The request itself is not sent again."""
        failures = 0
        while failures <= MAX_FAILED_RESUMES and not pending.reply.done():
            await asyncio.sleep(events.retry_seconds or 0.1 + failures / 2)
            events.restart()
            since, is_polling = events.last_id, False
            with suppress(Failure):
                reply = await self._http("GET", LISTENING | {"last-event-id": since}, is_fresh=True)
                if reply.status == 200:
                    # A server that names a delay closes its streams until it has the answer.
                    is_polling = bool(events.retry_seconds)
                    await self._read(reply, events, pending)
                    return
                reply.close()
                if reply.status in {400, 401, 403, 404, 405}:
                    break
            failures = 0 if is_polling or events.last_id != since else failures + 1
        self.on_notice(IN_DOUBT, {})
        pending.settle(CutOff("failed: its reply broke off, and could not be resumed."))


class OldSse(Remote):
    """One GET brings all that the server says. Its first event names the address to post to."""

    async def open(self) -> None:
        await super().open()
        reply = await self._first_http("GET", LISTENING)
        if reply.status != 200:
            raise await self._refusal(reply, None)
        named: asyncio.Future[str] = asyncio.Future()
        self.tasks.start(self._read(reply, named))
        if not (location := await named):
            raise Failure("failed: its stream named no address to post to. Is its type “http”?")
        if not (url := self._within_origin(location)) or url.scheme != self.url.scheme:
            raise Failure("names an address on another host to post to.")
        self.url = url

    async def close(self) -> None:
        self.end(CutOff("was disconnected."))
        await self.tasks.finish(0)

    async def carry(self, message: Json, pending: Pending) -> None:
        if not self.is_open:
            raise CutOff("failed: its stream has ended.", may_have_acted=False)
        _let_go(await self._post(message, pending, POSTING))

    async def _read(self, reply: ClientResponse, named: asyncio.Future[str]) -> None:
        events = Events()
        try:
            async for chunk in _chunks(reply):
                for data in events.feed(chunk):
                    if events.name != "endpoint" or isinstance(data, Oversize):
                        self.receive(data)
                    elif not named.done():
                        named.set_result(data.decode(errors="replace").strip())
        finally:
            reply.close()
            self.end(CutOff("failed: its stream ended."))
            if not named.done():
                named.set_result("")


def _stateless_headers(message: Json) -> dict[str, str]:
    method = message["method"]
    headers = {"mcp-protocol-version": wire.STATELESS_VERSION, "mcp-method": method}
    if isinstance(name := message["params"].get(wire.NAMED_BY.get(method)), str):
        headers["mcp-name"] = wire.to_header(name)
    return headers


async def _chunks(reply: ClientResponse) -> AsyncIterator[bytes]:
    try:
        async for chunk in reply.content.iter_any():
            yield chunk
    except (aiohttp.ClientError, OSError) as error:
        raise _broke_off(error) from None
    finally:
        reply.close()


def _let_go(reply: ClientResponse) -> None:
    """A stream often ends just after its answer, and its connection can then be used again."""
    if reply.content.is_eof():
        reply.release()
    else:
        asyncio.get_running_loop().call_later(1, reply.close)


def _broke_off(error: Exception) -> CutOff:
    return CutOff(f"failed: the exchange broke off ({type(error).__name__}).")


def _client(connector: aiohttp.TCPConnector) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())


@cache
def _trust_store() -> ssl.SSLContext:
    """The system's certificates, unless SSL_CERT_FILE or SSL_CERT_DIR names others."""
    paths = ssl.get_default_verify_paths()
    is_named = paths.openssl_cafile_env in os.environ or paths.openssl_capath_env in os.environ
    if is_named or (sys.platform == "linux" and paths.cafile):
        return ssl.create_default_context()
    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
