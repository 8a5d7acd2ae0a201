"""A server that is saved before it has a command or an address. Nothing here is contacted."""

import json

import pytest
from django.core.exceptions import ValidationError

from agentsettings.common.errors import Conflict
from capabilities.mcps import services
from capabilities.mcps.client import addresses
from capabilities.mcps.config import clean_config
from capabilities.models import McpServer, Secret
from capabilities.secrets.services import secret_put
from tests.support.api import Api
from tests.support.pages import Pages, html, text

TOKEN = "${{ secrets.TOKEN }}"
SAMPLE = {"env": {"TOKEN": TOKEN}}
ADDRESSES = {"public.example": ["93.184.216.34"], "inside.example": ["10.0.0.7"]}


@pytest.fixture(autouse=True)
def _stub_resolver(monkeypatch):
    monkeypatch.setattr(addresses, "resolve", ADDRESSES.__getitem__)


def wiki():
    return McpServer.objects.get(name="wiki")


def configure(pages, opened=None, **typed):
    opened = opened or pages.get("mcp_configure", "wiki")
    return pages.submit(opened, "form:has([name=shown])", **{"paste_TOKEN": "hunter22"} | typed)


def test_it_saves_on_the_page_and_a_command_needs_host_trust(owner, admin):
    pages = Pages(admin)
    assert pages.post("mcps", name="wiki", config=json.dumps(SAMPLE)).status_code == 302
    assert "Setup required" in text(pages.get("mcps"), "#server-wiki")
    assert "Setup required" in text(pages.get("mcp", "wiki"), "h1")
    for typed in ({"command": "wiki-mcp"}, {"url": "https://inside.example/mcp"}):
        assert "host trust" in text(configure(pages, **typed))
    for typed, error in [
        ({}, "Give either"),
        ({"command": "a", "url": "https://public.example"}, "Give either"),
        ({"command": "a 'b"}, "quote is not closed"),
        ({"url": "ftp://public.example"}, "http:// or https://"),
    ]:
        assert error in text(configure(pages, **typed), ".field-error")
    assert (wiki().config, wiki().enabled, Secret.objects.count()) == (SAMPLE, False, 0)

    line = f"wiki-mcp --root 'my notes' --token {TOKEN}"
    assert configure(Pages(owner), command=line).status_code == 302
    args = ["--root", "my notes", "--token", TOKEN]
    assert (wiki().config, wiki().enabled) == ({"command": "wiki-mcp", "args": args} | SAMPLE, True)


@pytest.mark.parametrize("config", [SAMPLE, {"headers": {"Authorization": f"Bearer {TOKEN}"}}])
def test_an_address_completes_it_too(admin, config):
    services.server_save(admin, name="wiki", config=config, enabled=True)
    assert configure(Pages(admin), url="https://public.example/mcp").status_code == 302
    whole = {"url": "https://public.example/mcp", "headers": {"Authorization": f"Bearer {TOKEN}"}}
    assert (wiki().config, wiki().enabled) == (whole, True)


def test_an_address_needs_host_trust_to_get_a_host_servers_secret(owner, admin):
    services.server_save(admin, name="wiki", config=SAMPLE, enabled=True)
    secret_put(owner, "TOKEN", "the host's own")
    services.server_save(owner, name="local", config=SAMPLE | {"command": "x"}, enabled=False)
    stored = Secret.objects.values().get()
    for pasted in ("", "hunter22"):
        reply = configure(Pages(admin), url="https://public.example/mcp", paste_TOKEN=pasted)
        assert (reply.status_code, "needs the host trust" in text(reply)) == (403, True)
    assert (wiki().config, wiki().enabled, Secret.objects.values().get()) == (SAMPLE, False, stored)


def test_a_command_is_added_only_to_the_settings_that_were_shown(pages, admin):
    services.server_save(admin, name="wiki", config=SAMPLE, enabled=True)
    opened = pages.get("mcp_configure", "wiki")
    services.server_update(admin, "wiki", config={"env": SAMPLE["env"] | {"NODE_OPTIONS": "-r x"}})
    reply = configure(pages, opened, command="wiki-mcp")
    assert "just changed" in text(reply)
    assert "NODE_OPTIONS" in html(reply).pre.text
    assert "command" not in wiki().config


def test_nothing_enables_it_half_made(owner):
    secret_put(owner, "TOKEN", "hunter22")
    saved = Api(owner).post("/mcps", {"name": "wiki", "config": SAMPLE}).json()
    assert (saved["setup_required"], saved["enabled"], saved["missing_secrets"]) == (
        True,
        False,
        [],
    )
    for attempt in (services.server_enable, services.server_connect):
        with pytest.raises(Conflict, match="there is no command yet"):
            attempt(owner, "wiki")
    assert Api(owner).patch("/mcps/wiki", {"enabled": True}).status_code == 409
    assert services.group_enable(owner, "custom").needing_setup == [wiki()]
    services.server_update(owner, "wiki", config=SAMPLE | {"command": "wiki-mcp"}, enabled=True)
    assert not services.server_update(owner, "wiki", config=SAMPLE).enabled


@pytest.mark.parametrize(
    "config", [{}, {"uri": "x"}, {"env": []}, {"env": {}, "headers": {}}, {"timeout": 5}]
)
def test_what_could_never_be_completed_is_refused(config):
    with pytest.raises(ValidationError):
        clean_config(config)
