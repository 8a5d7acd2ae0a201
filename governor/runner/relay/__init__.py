"""Servers beside the agent, behind a relay on loopback. The gateway still decides each call."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from governor.protocol.plan import Plan
from governor.runner.isolation import Confine
from governor.runner.link import Link
from governor.runner.relay.consent import confirmed

RELAY = "local"


@contextmanager
def relay_for(
    plan: Plan, link: Link, directory: Path, confine: Confine | None
) -> Iterator[dict[str, str]]:
    """Yields the relay's entry among the job's servers, or none if it has nothing to run."""
    if not (configs := confirmed(plan["beside_agent"], link)):
        yield {}
        return
    from governor.runner.relay.server import Relay, serving  # The MCP SDK is slow to import.

    with serving(Relay(f"{link.api.url}/mcp", link.token, configs, directory, confine)) as url:
        yield {RELAY: url}
