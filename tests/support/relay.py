from contextlib import contextmanager

from governor.runner.relay.server import Relay, serving
from tests.support.mcp import connected


@contextmanager
def relayed(server, token, plan, directory, mode="auto"):
    """The official client, connected to a run's relay, whose address is its `url`."""
    relay = Relay(f"{server}/mcp", token, plan["beside_agent"], directory)
    with serving(relay) as url:
        url = url.removesuffix("/mcp")
        with connected(url, token, mode) as agent:
            agent.url, agent.relay = url, relay
            yield agent
