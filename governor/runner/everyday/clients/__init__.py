"""One module for each client that `agentsettings connect` knows."""

from importlib import import_module
from typing import TYPE_CHECKING

from capabilities.agents import CLIENTS

if TYPE_CHECKING:  # Every command imports this, for the names.
    from governor.runner.everyday.clients.base import Client

NAMES = tuple(CLIENTS)


def client_named(name: str) -> "Client":
    if name not in NAMES:
        raise LookupError(f"There is no client called {name!r}.")
    client: Client = import_module(f"{__name__}.{name}").CLIENT
    return client
