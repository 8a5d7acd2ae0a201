from contextlib import ExitStack

import pytest

from governor.gateway.holds import waiting
from governor.runs.planning.plans import Task
from tests.support.cast import launch, make_profile
from tests.support.mcp import connected
from tests.support.upstreams import add_server


@pytest.fixture(autouse=True)
def quick_polling(monkeypatch):
    monkeypatch.setattr(waiting, "POLL_SECONDS", 0.03)


@pytest.fixture
def connect(server, owner, member):
    """Connects a member's run under a new profile with the given values."""
    with ExitStack() as clients:

        def agent(mode="auto", **values):
            launched = launch(member, make_profile(owner, **values), task=Task("Fix the build"))
            return clients.enter_context(connected(server, launched.token, mode))

        yield agent


@pytest.fixture
def hub(server, owner, upstream):
    """The upstream, added as the MCP server "hub"."""
    return add_server(owner, {"url": upstream.url})
