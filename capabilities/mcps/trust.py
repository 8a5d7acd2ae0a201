"""Which servers, and which of their secrets, only a holder of host trust may touch."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError

from agentsettings.web.connections import stepping_aside
from agentsettings.workspaces.access import Actor
from capabilities.mcps.client import addresses
from capabilities.mcps.config import Config, is_stdio, is_web_address
from capabilities.mcps.selectors import servers_of
from capabilities.models import McpServer
from capabilities.secrets.references import filled_in, referenced_names, secret_values

# Inside `without_lookups`: whether each known URL reaches the host, and the others that were met.
_lookups: ContextVar[tuple[Mapping[str, bool], set[str]] | None] = ContextVar("urls", default=None)


@contextmanager
def without_lookups(known: Mapping[str, bool]) -> Iterator[set[str]]:
    """For a long transaction, which must not wait on DNS. It yields the URLs that are not `known`.

    They were taken to be public, so if there are any, the caller must roll back.
    """
    unknown = set[str]()
    outer = _lookups.set((known, unknown))
    try:
        yield unknown
    finally:
        _lookups.reset(outer)


def require_trust_to_change(actor: Actor, server: McpServer) -> None:
    if server.is_on_host:
        actor.require_host_trust(_because(server.label, server.config))


def require_trust_to_use(actor: Actor, label: str, config: Config) -> bool:
    """Returns whether the config needs the host. It waits on DNS, so call it before `writing`."""
    named = filter(None, [config.get("url"), config.get("oauth", {}).get("issuer")])
    needs_host = is_stdio(config) or any(_reaches_host(actor, url) for url in named)
    if needs_host:
        actor.require_host_trust(_because(label, config))
    return needs_host


def require_trust_for_secrets(actor: Actor, server: McpServer) -> None:
    """Otherwise any admin could have a host server's secret sent to an address of their own."""
    wanted = set(referenced_names(server.config))
    for other in servers_of(actor.workspace).exclude(pk=server.pk):
        if other.is_on_host and (shared := wanted.intersection(referenced_names(other.config))):
            actor.require_host_trust(
                f"the secret {min(shared)} is used by “{other}”, which has access to the host"
            )


def _reaches_host(actor: Actor, url: str) -> bool:
    names = referenced_names(url)
    values = secret_values(actor.workspace.pk, names)
    if len(values) < len(names):  # It cannot be enabled yet, and is checked once it can.
        return False
    address = filled_in(url, values)
    if not is_web_address(address):
        raise ValidationError(
            {"config": f"url: With {', '.join(names)} filled in, this is not a web address."}
        )
    if (lookups := _lookups.get()) is None:
        with stepping_aside():
            return addresses.reaches_host(address)
    known, unknown = lookups
    if address in known:
        return known[address]
    host = urlsplit(address).hostname or ""
    try:
        return host == "localhost" or not addresses.is_public(host)
    except ValueError:  # A name, not an IP address.
        unknown.add(address)
        return False


def _because(label: str, config: Config) -> str:
    if is_stdio(config):
        return f"“{label}” runs a command on the server's host"
    return f"the address of “{label}” is private, loopback or link-local"
