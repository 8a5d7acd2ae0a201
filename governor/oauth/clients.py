"""Who a client says that it is, and where its code may be sent.

Anyone may register, so nothing is stored: a client's id spells out what it registered, and is
checked again at each use. No stranger can fill a table, and no id is lost to pruning or a restore.
"""

import json
import re
from dataclasses import dataclass
from typing import Any, Self

from django.core.exceptions import ValidationError
from django.utils.http import urlsafe_base64_decode, urlsafe_base64_encode

from agentsettings.common.validation import parse_json

MAX_ID_LENGTH = 2000
MAX_NAME_LENGTH = 100
MAX_REDIRECT_LENGTH = 500
MAX_REDIRECTS = 10
MAX_METADATA_BYTES = 16 * 1024

LOOPBACK_HOSTS = {"localhost", "127.0.0.1", "[::1]"}
# A browser handles these itself, or hands them on to an address that the consent page cannot show.
NOT_FOR_APPS = {"about", "blob", "data", "file", "filesystem", "ftp", "intent", "javascript"}
NOT_FOR_APPS |= {"mailto", "vbscript", "view-source", "ws", "wss"}
# Stricter than a browser, so that both find the same host: plain ASCII, no user and no fragment.
ADDRESS = re.compile(
    r"(?P<scheme>[a-z][a-z0-9+.-]*):"
    r"(?://(?P<host>[\w.-]+|\[::1\])(?::\d{1,5})?(?=[/?]|$)|(?=/[^/]))"
    r"(?P<rest>(?:[\w.~!$&'()*+,;=:@/?-]|%[0-9A-Fa-f]{2})*)",
    re.ASCII,
)


class BadRedirect(ValidationError):
    pass


@dataclass(frozen=True)
class Redirect:
    """Where a code is sent. It has no port, which a program on the person's computer picks anew."""

    scheme: str
    host: str
    rest: str

    @classmethod
    def parse(cls, uri: object) -> Self:
        found = isinstance(uri, str) and len(uri) <= MAX_REDIRECT_LENGTH and ADDRESS.fullmatch(uri)
        if found:
            redirect = cls(found["scheme"], found["host"] or "", found["rest"])
            if redirect.is_loopback or redirect.is_site or redirect.is_app:
                return redirect
        raise BadRedirect(
            "A redirect address must use https, or http on localhost, or an app's own scheme. "
            f"It has no user name or fragment, and at most {MAX_REDIRECT_LENGTH} characters."
        )

    @property
    def is_loopback(self) -> bool:
        return self.scheme in {"http", "https"} and self.host in LOOPBACK_HOSTS

    @property
    def is_site(self) -> bool:
        return self.scheme == "https" and bool(self.host) and not self.is_loopback

    @property
    def is_app(self) -> bool:
        return self.scheme not in {"http", "https", *NOT_FOR_APPS}

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}" if self.is_app else self.host


@dataclass(frozen=True)
class Client:
    client_id: str
    name: str = ""
    redirect_uris: tuple[str, ...] = ()
    publisher: str = ""
    """The host that its metadata document came from. Nothing else about a client is verified."""

    def accepts(self, uri: str) -> bool:
        try:
            asked = Redirect.parse(uri)
        except BadRedirect:
            return False
        if asked.is_loopback:
            return asked in map(Redirect.parse, self.redirect_uris)
        return uri in self.redirect_uris


def register(body: bytes) -> Client:
    name, uris = described_by(read_metadata(body))
    client_id = urlsafe_base64_encode(json.dumps([name, uris], ensure_ascii=False).encode())
    if len(client_id) > MAX_ID_LENGTH:
        raise BadRedirect("The redirect addresses are too long. Register fewer of them.")
    return Client(client_id, name, uris)


def registered(client_id: str) -> Client:
    try:
        match len(client_id) <= MAX_ID_LENGTH and parse_json(urlsafe_base64_decode(client_id)):
            case [name, uris]:
                return Client(
                    client_id, *described_by({"client_name": name, "redirect_uris": uris})
                )
    except (ValueError, ValidationError):
        pass
    raise ValidationError(
        "This client is not registered. Remove the server from it, and add the server again."
    )


def read_metadata(body: bytes) -> dict[str, Any]:
    if len(body) > MAX_METADATA_BYTES:
        raise ValidationError(f"A client's metadata is limited to {MAX_METADATA_BYTES:,} bytes.")
    if not isinstance(metadata := parse_json(body), dict):
        raise ValidationError("A client's metadata must be a JSON object.")
    return metadata


def described_by(metadata: dict[str, Any]) -> tuple[str, tuple[str, ...]]:
    """Its name and redirect addresses. Every client is public, whatever else it asks for."""
    name, uris = metadata.get("client_name") or "", metadata.get("redirect_uris")
    if not isinstance(name, str):
        raise ValidationError("client_name must be text.")
    if not isinstance(uris, list) or not 0 < len(uris) <= MAX_REDIRECTS:
        raise BadRedirect(f"List between 1 and {MAX_REDIRECTS} addresses in redirect_uris.")
    for uri in uris:
        Redirect.parse(uri)
    # Without the characters that would hide or reorder the text around the name.
    visible = "".join(filter(str.isprintable, " ".join(name.split())))
    return visible[:MAX_NAME_LENGTH].strip() or "Unnamed client", tuple(uris)
