"""Telling the public internet from the server's own host and network."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

# IPv6 ranges whose last 32 bits are the IPv4 address that is really reached.
CARRY_IPV4 = [ip_network(prefix) for prefix in ("::/96", "::ffff:0:0/96", "64:ff9b::/96")]


class Unresolved(Exception):
    pass


class Private(Exception):
    pass


def public_address(host: str) -> str:
    """Connect to the address that this returns: a second lookup could give another answer."""
    found = resolve(host)
    if not found:
        raise Unresolved
    if not all(map(is_public, found)):
        raise Private
    return found[0]


def resolve(host: str) -> list[str]:
    """Empty if the name does not resolve."""
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    return [str(address[0]) for *_, address in found]


def is_public(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        if any(address in prefix for prefix in CARRY_IPV4):
            address = IPv4Address(address.packed[-4:])
        else:
            address = address.sixtofour or address
    return address.is_global and not address.is_multicast


def reaches_host(url: str) -> bool:
    """Whether the URL resolves to a private, loopback or link-local address right now."""
    return not all(map(is_public, resolve(urlsplit(url).hostname or "")))
