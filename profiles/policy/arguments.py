"""The paths and addresses among an MCP tool's arguments, whose meaning we were never told."""

import posixpath
import re
import socket
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from ipaddress import IPv6Address
from typing import Any
from urllib.parse import unquote, urlsplit


class Holds(Enum):
    PATH = auto()
    PATH_OR_TEXT = auto()
    ADDRESS = auto()
    TEXT = auto()
    ANYTHING = auto()


# What an argument holds, by the last word of its name.
NAMES = {
    Holds.PATH: "path file filename filepath pathname dir directory directories folder cwd workdir",
    Holds.PATH_OR_TEXT: "source src destination dest dst",
    Holds.ADDRESS: "url uri href link endpoint host hostname domain website",
    Holds.TEXT: "body content text message comment description title summary note prompt question "
    "query queries pattern regex search code script sql string str reason",
}
HOLDS = {word: holds for holds, words in NAMES.items() for word in words.split()}
PLACES_IN_DATA = {"field", "property", "attribute", "jmes"}
"""A `fieldPath` such as `metadata.key` is no file, and nor is a JSONPath."""
JSON_PATH = re.compile(r"\$[.\[][^/\\]*")
WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+")
SCHEME = re.compile(r"[a-z][a-z0-9+.-]{0,30}://|(?:https?|wss?|ftp|file):", re.IGNORECASE)
ROOTED = re.compile(r"~?/|\.\.?/|[A-Za-z]:[/\\]")
HOST = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*")
SPACE = re.compile(r"\s")
LONGEST_HOST = 253


@dataclass
class Named:
    """None stands for a value of the wrong type, and an empty host for one we cannot read."""

    paths: list[str | None] = field(default_factory=list)
    hosts: list[str | None] = field(default_factory=list)


def named_in(arguments: Mapping[str, Any]) -> Named:
    named = Named()
    for holds, value in _leaves(arguments):
        if not isinstance(value, str):
            if holds is Holds.PATH:
                named.paths.append(None)
            elif holds is Holds.ADDRESS:
                named.hosts.append(None)
        elif text := value.strip():
            _add(named, holds, text)
    return named


def host_of(address: str) -> str:
    """Empty where programs could disagree on the host, as they do on `https://a\\@b`."""
    address = address.strip()
    try:
        parts = urlsplit(address if SCHEME.match(address) else f"//{address.removeprefix('//')}")
        is_plain = "\\" not in parts.netloc and not SPACE.search(parts.netloc)
        return plain_host(parts.hostname or "") if is_plain else ""
    except ValueError:
        return ""


def plain_host(host: str) -> str:
    """One spelling for each host: lower case, ASCII, no final dot, and an address as usual."""
    if len(host) > LONGEST_HOST + 1:
        return ""
    try:
        if ":" in host:
            address = IPv6Address(host.strip("[]"))
            return str(address.ipv4_mapped or address)
        if not host.isascii():
            if set(host) & set("ßẞς\u200c\u200d"):  # Two standards spell these differently.
                return ""
            host = host.encode("idna").decode()
    except ValueError:
        return ""
    host = host.lower().removesuffix(".")
    if not HOST.fullmatch(host):
        return ""
    if host[0].isdigit():
        with suppress(OSError):
            return socket.inet_ntoa(socket.inet_aton(host))  # 0x7f.1 is 127.0.0.1.
    return host


def plain_path(path: str) -> str:
    """With forward slashes, and without the steps that lead nowhere. It never ends in a slash."""
    path = path.replace("\\", "/")
    if path == "~" or path.startswith("~/"):
        below = posixpath.normpath(path[2:].lstrip("/"))
        return below if below.startswith("..") else f"~/{below}"
    path = posixpath.normpath(path).replace("//", "/")
    return "/." if path == "/" else path


def path_in(address: str) -> str | None:
    """The path that a `file:` address names."""
    if address[:5].lower() != "file:":
        return None
    path = re.sub(r"^//[^/]*|[?#].*", "", address[5:].replace("\\", "/"), flags=re.DOTALL)
    return re.sub(r"^/(?=[A-Za-z]:/)", "", unquote(path)) or "/"


def _add(named: Named, holds: Holds, text: str) -> None:
    if holds is Holds.ANYTHING and SPACE.search(text):
        return
    if holds is Holds.PATH_OR_TEXT and "\n" in text:
        return
    if holds is Holds.PATH and JSON_PATH.fullmatch(text):
        named.paths.append(None)
    elif path := path_in(text):
        named.paths.append(path)
        if holds is Holds.ADDRESS:
            named.hosts.append(None)
    elif SCHEME.match(text):
        named.hosts.append(host_of(text))
    elif holds is Holds.ADDRESS:
        if text.startswith("/") and text[1:2] not in {"/", "\\"}:
            named.paths.append(text)
        else:
            named.hosts.append(host_of(text))
    elif holds is not Holds.ANYTHING or ROOTED.match(text):
        named.paths.append(text)


def _leaves(arguments: Mapping[str, Any]) -> Iterator[tuple[Holds, Any]]:
    waiting: list[tuple[Holds, Any]] = [(Holds.ANYTHING, arguments)]
    while waiting:
        holds, value = waiting.pop()
        if isinstance(value, list):
            waiting += ((holds, each) for each in value)
        elif not isinstance(value, str) and isinstance(value, Mapping):
            waiting += ((_holds(str(name)[-60:]), each) for name, each in value.items())
            if holds is Holds.PATH:  # As in {"files": {"notes.md": "…"}}.
                waiting += ((holds, name) for name in value if re.search("[./]", str(name)))
        elif holds is not Holds.TEXT and value is not None:
            yield holds, value


@lru_cache(maxsize=4096)
def _holds(name: str) -> Holds:
    *first, last = [word.lower() for word in WORD.findall(name)] or [""]
    if last in {"name", "names"} and first[-1:] in (["file"], ["host"]):
        last = first[-1]
    if first and first[-1] in PLACES_IN_DATA and last in {"path", "paths"}:
        return Holds.ANYTHING
    return HOLDS.get(last) or HOLDS.get(last.removesuffix("s"), Holds.ANYTHING)
