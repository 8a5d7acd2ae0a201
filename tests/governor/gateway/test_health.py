"""A server's health follows what the gateway last learned of it."""

import pytest

from capabilities.mcps.pinning import record_health
from capabilities.models import Health, McpServer
from capabilities.secrets.services import secret_put
from governor.gateway import forwarding
from tests.support.pages import text
from tests.support.server import eventually
from tests.support.upstreams import add_server


@pytest.fixture(autouse=True)
def quick_tidying(monkeypatch):
    monkeypatch.setattr(forwarding, "TIDY_SECONDS", 0.1)


def health():
    return McpServer.objects.get(name="hub").health


def test_a_successful_call_on_an_open_session_clears_unreachable(connect, hub):
    agent = connect()
    agent.result("hub__read")
    record_health(hub.pk, Health.UNREACHABLE, "It did not answer another worker.")
    agent.result("hub__read")
    eventually(lambda: health() == Health.HEALTHY)


def test_health_follows_a_changed_secret(connect, owner, pages, upstream):
    secret_put(owner, "HUB_KEY", "the-first-value")
    headers = {"Authorization": "Bearer ${{ secrets.HUB_KEY }}"}
    add_server(owner, {"url": upstream.url, "headers": headers})
    agent = connect()

    secret_put(owner, "HUB_KEY", "a-mistyped-value")
    assert "Not checked" in text(pages.get("mcp", "hub"), ".badge")
    upstream.status = 401
    agent.refusal("hub__read")
    assert health() == Health.NEEDS_SIGN_IN

    secret_put(owner, "HUB_KEY", "the-right-value")
    assert health() == Health.UNKNOWN
    upstream.status = None
    agent.result("hub__read")
    assert health() == Health.HEALTHY
