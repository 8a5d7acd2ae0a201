"""The owner holds host trust and the admin does not. Nothing here opens a connection."""

import pytest

from agentsettings.common.errors import Forbidden
from capabilities.mcps import services
from capabilities.mcps.client import addresses
from capabilities.mcps.selectors import server_named
from capabilities.models import McpServer
from capabilities.secrets.services import secret_put

ADDRESSES = {"public.example": ["93.184.216.34"], "inside.example": ["10.0.0.7"]}
PUBLIC, INSIDE = {"url": "https://public.example/mcp"}, {"url": "https://inside.example/mcp"}
STDIO = {"command": "no-such-launcher"}
KEY = {"headers": {"X-Key": "${{ secrets.KEY }}"}}


@pytest.fixture(autouse=True)
def _stub_resolver(monkeypatch):
    monkeypatch.setattr(addresses, "resolve", ADDRESSES.__getitem__)


def save(actor, config, name="wiki", enabled=True):
    return services.server_save(actor, name=name, config=config, enabled=enabled)


def refused():
    return pytest.raises(Forbidden, match="host trust")


@pytest.mark.parametrize("config", [STDIO, INSIDE])
def test_a_host_server_can_be_drafted_but_not_used(admin, config):
    with refused():
        save(admin, config)
    save(admin, config, enabled=False)
    for use in (services.server_enable, services.server_connect):
        with refused():
            use(admin, "wiki")
    with refused():
        services.server_update(admin, "wiki", config=PUBLIC)
    server = server_named(admin, "wiki")
    assert (server.enabled, server.host_trusted, server.checked_at) == (False, False, None)


@pytest.mark.parametrize("config", [STDIO, INSIDE])
def test_a_public_server_cannot_be_turned_into_a_host_server(admin, config):
    assert save(admin, PUBLIC).enabled
    with refused():
        services.server_update(admin, "wiki", config=config)


def test_an_address_in_a_secret_is_checked_too(admin):
    secret_put(admin, "URL", INSIDE["url"])
    with refused():
        save(admin, {"url": "${{ secrets.URL }}"})


def test_a_trusted_server_and_its_secret_are_out_of_reach(owner, admin):
    secret_put(owner, "KEY", "made-up-key")
    save(owner, INSIDE | KEY)
    McpServer.objects.filter(name="wiki").update(host_trusted=True)
    save(admin, PUBLIC | {"headers": {"X-Key": "${{ secrets.OTHER }}"}}, name="mine")
    attempts = [
        lambda: services.server_update(admin, "wiki", config=PUBLIC | KEY),
        lambda: services.server_delete(admin, "wiki"),
        lambda: save(admin, PUBLIC | KEY, name="copy", enabled=False),
        lambda: services.server_update(admin, "mine", config=PUBLIC | KEY),
        lambda: services.server_configure(admin, "mine", picked={"OTHER": "KEY"}, pasted={}),
    ]
    for attempt in attempts:
        with refused():
            attempt()
    assert not services.server_disable(admin, "wiki").enabled
    assert not services.server_update(owner, "wiki", config=PUBLIC).host_trusted


def test_a_reference_made_before_the_secret_existed_gains_nothing(owner, admin):
    save(admin, PUBLIC | KEY, name="mine")
    save(owner, STDIO | {"env": {"KEY": "${{ secrets.KEY }}"}})
    secret_put(owner, "KEY", "made-up-key")
    for use in (services.server_enable, services.server_connect):
        with refused():
            use(admin, "mine")


def test_a_group_says_what_it_left_disabled(owner, admin):
    for name, config in {"public": PUBLIC, "stdio": STDIO, "keyed": PUBLIC | KEY}.items():
        save(owner, config, name=name, enabled=False)
    left = services.group_enable(admin, "custom")
    assert [*map(str, left.needing_setup), *map(str, left.needing_trust)] == ["keyed", "stdio"]
    assert [str(s) for s in McpServer.objects.filter(group="custom", enabled=True)] == ["public"]
