import json

import pytest
from django.core.exceptions import ValidationError

from agentsettings.workspaces.models import Scope
from agentsettings.workspaces.services.members import member_remove
from capabilities.connections.services import MAX_SECRETS, personal_secret_put
from capabilities.mcps.client import addresses
from capabilities.mcps.client.targets import NeedsCredential
from capabilities.mcps.config import clean_config
from capabilities.mcps.resolving import target_of
from capabilities.mcps.services import server_save, server_update
from capabilities.models import McpServer, PersonalSecret
from capabilities.secrets import rotation
from capabilities.secrets.services import secret_put
from profiles.formats.mcp.entries import translate
from tests.support.api import Api
from tests.support.pages import Pages, html, text

OWN, VALUE = "${{ personal.TOKEN }}", "made-up-value-1"
WIKI = {"url": "https://wiki.example/mcp", "headers": {"Authorization": f"Bearer {OWN}"}}


@pytest.fixture
def wiki(owner):
    return server_save(owner, name="wiki", config=WIKI, enabled=True)


def sent_to(name, actor):
    """The config that the actor's runs would use, or None if they would be refused."""
    try:
        return target_of(McpServer.objects.get(name=name), actor.user.pk).config
    except NeedsCredential:
        return None


def test_a_member_sets_lists_and_deletes_only_their_own(wiki, member, api, pages):
    mine, body = Api(member, Scope.RUN), {"name": "TOKEN", "value": f" {VALUE}\n"}

    assert Api(member, Scope.READ).post("/me/secrets", body).status_code == 403
    assert mine.post("/me/secrets", body).json()["used_by"] == ["wiki"]

    assert sent_to("wiki", member)["headers"] == {"Authorization": f"Bearer {VALUE}"}
    assert [each["name"] for each in mine.get("/me/secrets").json()["items"]] == ["TOKEN"]
    assert api.get("/me/secrets").json()["items"] == []
    assert api.delete("/me/secrets/TOKEN").status_code == 404
    replies = [mine.get("/me/secrets"), api.get("/audit"), Pages(member).get("connections")]
    assert VALUE not in str([list(PersonalSecret.objects.values()), [r.content for r in replies]])
    assert mine.delete("/me/secrets/TOKEN").status_code == 204
    assert sent_to("wiki", member) is None


@pytest.mark.parametrize(
    "change",
    [
        {"name": "not a name"},
        {"name": "N\0"},
        {"value": " "},
        {"value": "x" * 16_385},
        {"value": "one\r\nX-Other: two"},
        {"servers": ["github"]},
    ],
    ids=lambda change: repr(change)[:30],
)
def test_bad_input_is_refused_and_loses_nothing(wiki, member, change):
    personal_secret_put(member, "TOKEN", VALUE)
    reply = Api(member).post("/me/secrets", {"name": "TOKEN", "value": "other"} | change)
    assert reply.status_code == 422
    assert VALUE in str(sent_to("wiki", member))


def test_a_person_has_only_so_many(member):
    PersonalSecret.objects.bulk_create(
        PersonalSecret(workspace=member.workspace, person=member.user, name=f"N{number}")
        for number in range(MAX_SECRETS)
    )
    personal_secret_put(member, "N0", VALUE)
    with pytest.raises(ValidationError, match="at most 50"):
        personal_secret_put(member, "TOKEN", VALUE)


@pytest.mark.django_db(transaction=True)
def test_a_secret_goes_only_to_the_settings_that_its_person_agreed_to(owner, member):
    config = {"url": "https://${{ secrets.HOST }}/mcp", "headers": WIKI["headers"]}
    secret_put(owner, "HOST", "wiki.example")
    server_save(owner, name="wiki", config=config, enabled=True)
    server_save(owner, name="dormant", config=config, enabled=False)
    personal_secret_put(member, "TOKEN", VALUE)
    server_save(owner, name="later", config=config, enabled=True)
    replaced = Api(member).post("/me/secrets", {"name": "TOKEN", "value": "made-up-value-2"})
    assert replaced.json()["used_by"] == ["wiki"]
    assert sent_to("dormant", member) is sent_to("later", member) is None

    server_update(owner, "wiki", label="Wiki", config=config | {"timeout": 5})
    rotation.reencrypt()
    assert sent_to("wiki", member)

    secret_put(owner, "HOST", "elsewhere.example")
    assert sent_to("wiki", member) is None
    assert "which you cannot see" in text(Pages(member).get("connection_allow", "wiki"))


@pytest.mark.parametrize(
    "config",
    [
        {"url": OWN},
        {"url": f"https://{OWN}/mcp"},
        {"url": f"https://wiki.example{OWN}"},
        {"url": f"https://me:{OWN}@wiki.example/mcp"},
        {"url": "${{ secrets.BASE }}" + OWN},
        {"command": OWN},
        {"command": "wiki", "cwd": OWN},
    ],
)
def test_a_person_cannot_be_left_to_choose_the_host_or_the_program(config):
    with pytest.raises(ValidationError, match="personal secret"):
        clean_config(config)


def test_a_value_stays_a_value(owner, member):
    server_save(owner, name="wiki", config={"url": f"https://wiki.example/?k={OWN}"}, enabled=True)
    server_save(owner, name="local", config={"command": "wiki", "args": [OWN]}, enabled=True)
    secret_put(owner, "SHARED", "made-up-shared")

    personal_secret_put(member, "TOKEN", "a&b=${{secrets.SHARED}}")

    assert sent_to("wiki", member)["url"].endswith("?k=a%26b%3D%24%7B%7Bsecrets.SHARED%7D%7D")
    assert sent_to("local", member)["args"] == ["a&b=${{secrets.SHARED}}"]
    with pytest.raises(ValidationError, match="dash"):
        personal_secret_put(member, "TOKEN", "--config=other")


def test_a_server_beside_the_agent_gets_none(owner):
    config = {"command": "wiki", "env": {"TOKEN": OWN}}
    with pytest.raises(ValidationError, match="gets no secret"):
        server_save(owner, name="wiki", config=config, enabled=True, beside_agent=True)


def test_the_page_asks_again_about_settings_that_changed_while_it_was_open(wiki, owner, member):
    personal_secret_put(member, "TOKEN", VALUE)
    pages = Pages(member)

    def opened():
        return html(pages.get("connection_allow", "wiki")).select_one("[name=seen]")["value"]

    seen = opened()
    server_update(owner, "wiki", config=WIKI | {"url": "https://elsewhere.example/mcp"})
    assert "Changed since you allowed it" in text(pages.get("connections"))
    assert pages.post("connection_allow", "wiki", seen=seen).status_code == 409
    assert sent_to("wiki", member) is None

    pages.post("connection_allow", "wiki", seen=opened())
    assert VALUE in str(sent_to("wiki", member))


def test_disconnecting_keeps_a_secret_only_while_another_server_has_it(wiki, owner, member):
    server_save(owner, name="docs", config=WIKI, enabled=True)
    personal_secret_put(member, "TOKEN", VALUE)

    Pages(member).post("connection_end", "wiki")
    assert sent_to("wiki", member) is None
    assert sent_to("docs", member)

    Pages(member).post("connection_end", "docs")
    assert not PersonalSecret.objects.exists()


def test_a_preset_can_be_left_to_each_person(pages, member):
    pages.post("mcp_configure", "github", personal_GITHUB_TOKEN="on")
    personal_secret_put(member, "GITHUB_TOKEN", VALUE)

    assert McpServer.objects.get(name="github").enabled
    assert VALUE in json.dumps(sent_to("github", member))


def test_configure_leaves_no_address_or_client_to_each_person(pages, owner, monkeypatch):
    def offered(name):
        boxes = html(pages.get("mcp_configure", name)).select("[name^=personal_]")
        return [box["name"].removeprefix("personal_") for box in boxes]

    config = {"url": "https://${{ secrets.HOST }}/mcp?as=${{ secrets.WHO }}"}
    server_save(owner, name="wiki", config=config, enabled=False)
    monkeypatch.setattr(addresses, "resolve", lambda host: [])
    server_update(owner, "github", sign_in="person")
    assert offered("grafana") == ["GRAFANA_SERVICE_ACCOUNT_TOKEN"]
    assert (offered("wiki"), offered("github")) == (["WHO"], [])
    assert "/github/signed-in" in text(pages.get("mcp_configure", "github"))


def test_an_imported_reference_stays_personal():
    assert translate(WIKI, str).config == WIKI


def test_secrets_leave_with_their_person(owner, member):
    for actor in (owner, member):
        personal_secret_put(actor, "TOKEN", VALUE)
    member_remove(owner, member.user.pk, take_over=True)
    assert PersonalSecret.objects.get().person == owner.user
