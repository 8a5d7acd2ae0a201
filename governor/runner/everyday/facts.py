"""What the Machines page shows of this machine."""

import platform
import socket
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

from governor.protocol.machines import Facts
from governor.runner.everyday.clients import client_named
from governor.runner.everyday.clients.base import Environment


def facts(client_names: list[str], environment: Environment) -> Facts:
    """Slow, since it starts each client to ask for its version."""
    clients = [client_named(name) for name in client_names]
    with ThreadPoolExecutor() as threads:
        versions = threads.map(lambda client: client.version(environment), clients)
    system = platform.system().replace("Darwin", "macOS")
    return Facts(
        name=socket.gethostname()[:100] or "unnamed",
        system=f"{system} {platform.machine()}",
        version=version("agentsettings"),
        clients=dict(zip(client_names, versions, strict=True)),
    )
