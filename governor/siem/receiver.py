"""Posting one request to an OTLP/HTTP receiver, and reading what it says."""

import asyncio
import gzip
import json
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, NoReturn, Self

import aiohttp
from cryptography.fernet import InvalidToken
from django.core.exceptions import ValidationError
from django.utils import timezone
from yarl import URL

from agentsettings.common import vault
from agentsettings.common.characters import printable
from agentsettings.common.masks import mask
from agentsettings.common.text import one_line
from agentsettings.workspaces.models import AuditStream
from capabilities.mcps.client import addresses
from capabilities.mcps.client.http import pinned_request
from capabilities.mcps.config import HEADER_NAME, HEADER_VALUE

TIMEOUT_SECONDS = 10
LONGEST_URL, MOST_HEADERS, LONGEST_HEADER = 2000, 20, 8000
LONGEST_REPLY, LONGEST_MESSAGE = 65_536, 300
LOGS_PATH = "/v1/logs"
OUR_HEADERS = {"content-type": "application/json", "content-encoding": "gzip"}
RESERVED_HEADERS = {*OUR_HEADERS, "content-length", "host", "transfer-encoding"}


class Undelivered(Exception):
    def __init__(self, message: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after


@dataclass(frozen=True)
class Receipt:
    """The protocol's partial success: how many records were dropped, but not which."""

    rejected: int = 0
    message: str = ""


@dataclass(frozen=True, repr=False)
class Receiver:
    url: URL
    headers: dict[str, str]
    host_trusted: bool = False

    @classmethod
    def checked(cls, url: str, headers: dict[str, str]) -> Self:
        return cls(_checked_url(url.strip()), _checked_headers(headers))

    @classmethod
    def of(cls, stream: AuditStream) -> Self:
        try:
            stored = json.loads(vault.cipher().decrypt(stream.ciphertext))
            return cls(URL(stored["url"], encoded=True), stored["headers"], stream.host_trusted)
        except (InvalidToken, LookupError, TypeError, ValueError):
            raise Undelivered("This server cannot read the stream's settings.") from None

    @property
    def shown_url(self) -> str:
        """Some vendors put their token in the path."""
        return f"{self.url.origin()}{LOGS_PATH if self.url.path == LOGS_PATH else '/…'}"

    def encrypted(self) -> str:
        """Together, so that a write to the database cannot send the headers elsewhere."""
        return vault.encrypt(json.dumps({"url": str(self.url), "headers": self.headers}))

    def public_address(self) -> str:
        """Raises `addresses.Private`."""
        try:
            return addresses.public_address(self.url.raw_host or "")
        except addresses.Unresolved:
            raise Undelivered("The host's name does not resolve.") from None

    def send(self, request: bytes) -> Receipt:
        try:
            address = None if self.host_trusted else self.public_address()
            reply, body = asyncio.run(self._post(gzip.compress(request, 1), address))
        except addresses.Private:
            raise Undelivered(
                "The host now has a private address, which needs host trust."
            ) from None
        except TimeoutError:
            raise Undelivered(f"There was no answer in {TIMEOUT_SECONDS} seconds.") from None
        except aiohttp.ClientSSLError:
            raise Undelivered("The TLS connection failed. Check the host's certificate.") from None
        except (aiohttp.ClientError, OSError, ValueError):
            raise Undelivered("The receiver could not be reached.") from None
        return self._receipt(reply, _json_object(body))

    async def _post(self, body: bytes, address: str | None) -> tuple[aiohttp.ClientResponse, bytes]:
        headers = {"user-agent": "agentsettings"} | self.headers | OUR_HEADERS
        async with (
            asyncio.timeout(TIMEOUT_SECONDS),
            aiohttp.ClientSession() as client,
            client.post(data=body, **pinned_request(self.url, headers, address)) as reply,
        ):
            try:
                return reply, await reply.content.readexactly(LONGEST_REPLY)
            except asyncio.IncompleteReadError as shorter:
                return reply, shorter.partial

    def _receipt(self, reply: aiohttp.ClientResponse, answer: dict[str, Any] | None) -> Receipt:
        if reply.status // 100 != 2:
            said = self._shown((answer or {}).get("message"))
            message = f"The receiver answered {reply.status}. {said}".strip()
            raise Undelivered(message, reply.status, _seconds(reply.headers.get("retry-after", "")))
        # A sign-in page answers 200 too, and must not count as a delivery.
        with suppress(AttributeError, OverflowError, TypeError, ValueError):
            if answer is not None:
                partial = answer.get("partialSuccess") or {}
                rejected = int(partial.get("rejectedLogRecords") or 0)
                return Receipt(max(rejected, 0), self._shown(partial.get("errorMessage")))
        raise Undelivered("The answer was not OTLP in JSON. Check the URL.", reply.status)

    def _shown(self, said: object) -> str:
        """A receiver may quote the credential that it refuses."""
        parts = {*self.url.parts, *self.url.raw_parts} - set(URL(LOGS_PATH).parts)
        values = [*self.headers.values(), *self.url.query.values(), *parts]
        secrets = [word for value in values for word in (value, value.rpartition(" ")[2]) if word]
        return one_line(printable(mask(str(said or ""), secrets)))[:LONGEST_MESSAGE]


def _checked_url(text: str) -> URL:
    try:
        url = URL(text).with_fragment(None)
        is_valid = url.scheme in ("http", "https") and url.host and len(text) <= LONGEST_URL
    except ValueError:
        is_valid = False
    if not is_valid:
        raise ValidationError({"url": "Use a URL such as https://otel.example.com:4318/v1/logs."})
    if url.user or url.password:
        raise ValidationError({"url": "Put the credentials in an Authorization header."})
    return url.with_path(LOGS_PATH, keep_query=True) if url.path == "/" else url


def _checked_headers(headers: dict[str, str]) -> dict[str, str]:
    def refuse(message: str) -> NoReturn:
        raise ValidationError({"headers": message})

    tidied = {name.strip().lower(): value.strip() for name, value in headers.items()}
    if len(tidied) > MOST_HEADERS or sum(map(len, [*tidied, *tidied.values()])) > LONGEST_HEADER:
        refuse(f"Use at most {MOST_HEADERS} headers, of {LONGEST_HEADER:,} characters in all.")
    for name, value in tidied.items():
        if not HEADER_NAME.fullmatch(name):
            refuse("A name cannot be empty, or have a space or a colon.")
        if name in RESERVED_HEADERS:
            refuse(f"The server sets {name} itself.")
        if not HEADER_VALUE.fullmatch(value):
            refuse(f"The value of {name} must be one line of ASCII.")
    return tidied


def _json_object(body: bytes) -> dict[str, Any] | None:
    try:
        answer = json.loads(body.strip() or b"{}")
    except (RecursionError, ValueError):
        return None
    return answer if isinstance(answer, dict) else None


def _seconds(retry_after: str) -> float:
    if retry_after.isdecimal():
        return float(retry_after)
    with suppress(OverflowError, TypeError, ValueError):
        return (parsedate_to_datetime(retry_after) - timezone.now()).total_seconds()
    return 0
