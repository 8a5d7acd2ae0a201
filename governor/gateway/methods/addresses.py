"""Which server a resource's address leads to.

Addresses pass through unchanged, so a link in a tool's result can be read as it stands. Only one
that could also be another server's is given a prefix that names its own.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress

from capabilities.mcps import wire
from capabilities.mcps.wire import Json, RpcError
from capabilities.tools import Kind, Tool
from governor.gateway.sessions import Session

PREFIX = "agentsettings://"
PREFIXED = re.compile(rf"{PREFIX}([^/]+)/(.*)", re.DOTALL)
WEB_ADDRESS = re.compile("https?://")
# Each list, and the key that holds an entry's address.
ADDRESS_KEYS = {"resources": "uri", "resourceTemplates": "uriTemplate"}


def combined(lists: Mapping[str, Sequence[Json]], key: str) -> list[Json]:
    """The servers' lists as one, sorted by address."""
    field = ADDRESS_KEYS[key]
    by_server = {server: {each[field]: each for each in items} for server, items in lists.items()}
    uses = Counter(address for items in by_server.values() for address in items)
    entries = [
        entry if uses[address] == 1 else entry | {field: f"{PREFIX}{server}/{address}"}
        for server, items in by_server.items()
        for address, entry in items.items()
    ]
    return sorted(entries, key=lambda entry: entry[field])


def locate(session: Session, address: str) -> tuple[Tool, str]:
    """The server's resources that hold the address, and the address as that server spells it.

    Those that the run may not use are looked at too, so that the policy can refuse by name.
    """
    offered, everything = session.offered(Kind.RESOURCES), session.inventory.of(Kind.RESOURCES)
    if prefixed := PREFIXED.fullmatch(address):
        for each in everything:
            if each.server == prefixed[1]:
                return each, prefixed[2]
    for matches in (_lists, _has_template_for, _uses_scheme_of):
        if found := [each for each in offered if matches(each, address)]:
            return _only(found, address), address
        if refused := next((each for each in everything if matches(each, address)), None):
            return refused, address
    if len(offered) == 1:  # A server need not list all that it has.
        return offered[0], address
    raise RpcError(wire.RESOURCE_NOT_FOUND, "Resource not found", {"uri": address[:2000]})


def point_links_home(session: Session, server: str, result: Json) -> None:
    """Makes each link in a server's result lead back to that server."""
    if len(session.inventory.of(Kind.RESOURCES)) < 2:
        return
    if session.inventory.find(f"{server}.resources", Kind.RESOURCES) is None:
        return
    in_messages = (message.get("content") for message in result.get("messages", ()))
    for block in (*result.get("content", ()), *in_messages):
        match block:
            # A client may fetch a web address itself.
            case {"type": "resource_link", "uri": str(uri)} if not WEB_ADDRESS.match(uri):
                block["uri"] = leading_to(session, server, uri)


def leading_to(session: Session, server: str, address: str) -> str:
    """The address, with a prefix if it would not lead to that server as it stands."""
    with suppress(RpcError):
        if locate(session, address)[0].server == server:
            return address
    return f"{PREFIX}{server}/{address}"


def with_own(session: Session, resources: Tool, key: str, own: Sequence[Json]) -> list[Json]:
    """A session's list. It may have entries that are not recorded, which `locate` must find too."""
    field, recorded = ADDRESS_KEYS[key], set(_addresses(resources))
    if len(session.inventory.of(Kind.RESOURCES)) == 1:
        return list(own)
    new = [entry[field] for entry in own if entry[field] not in recorded]
    # As a link would spell them. Each takes a search, so any after the first few get the prefix.
    shown = {address: f"{PREFIX}{resources.server}/{address}" for address in new}
    shown |= {address: leading_to(session, resources.server, address) for address in new[:20]}
    return [entry | {field: shown.get(entry[field], entry[field])} for entry in own]


def _only(found: Sequence[Tool], address: str) -> Tool:
    """Never a guess, since the address would then be sent to a server that it is not meant for."""
    if len(found) > 1:
        choices = " or ".join(f"{PREFIX}{each.server}/{address[:200]}" for each in found[:10])
        raise RpcError(wire.INVALID_PARAMS, f"Several servers may have this. Ask for {choices}")
    return found[0]


def _lists(resources: Tool, address: str) -> bool:
    return address in _addresses(resources)


def _has_template_for(resources: Tool, address: str) -> bool:
    """Only a template's fixed start is compared. Its server does the rest."""
    starts = (
        each["uriTemplate"].partition("{")[0] for each in resources.definition["resourceTemplates"]
    )
    return any(start and address.startswith(start) for start in starts)


def _uses_scheme_of(resources: Tool, address: str) -> bool:
    scheme = address.partition(":")[0]
    return any(each.partition(":")[0] == scheme for each in _addresses(resources))


def _addresses(resources: Tool) -> list[str]:
    return [
        each[field] for key, field in ADDRESS_KEYS.items() for each in resources.definition[key]
    ]
