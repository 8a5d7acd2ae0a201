import pytest
from django.core import serializers

from agentsettings.common import vault
from agentsettings.common.errors import Blocked, Forbidden
from agentsettings.workspaces.models import AuditEvent
from capabilities.models import McpServer, Secret
from capabilities.secrets.references import reference_to
from capabilities.secrets.services import secret_delete, secret_put
from tests.support.pages import text

MARKER = "marker-7f3a91"
REMOTE = {"url": "https://tools.example/mcp", "headers": {"X-Key": reference_to("KEY")}}
STDIO = {"command": "tools", "env": {"KEY": reference_to("KEY")}}


def stored(name="KEY"):
    return vault.decrypt(Secret.objects.get(name=name).ciphertext)


def add_server(workspace, name, **values):
    return McpServer.objects.create(workspace=workspace, name=name, label=name, **values)


def test_a_value_goes_in_and_never_comes_out(api, pages):
    replies = {
        201: [api.post("/secrets", {"name": "KEY", "value": f"{MARKER}-1"})],
        422: [
            api.post("/secrets", {"name": "KEY", "value": MARKER}),
            api.post("/secrets", {"name": "not a name", "value": MARKER}),
            api.patch("/secrets/KEY", {"value": MARKER * 2000}),
            api.patch("/secrets/KEY", {"value": [MARKER]}),
            api.patch("/secrets/KEY", {"value": " \n"}),
            pages.post("secret_new", name="KEY", value=MARKER),
        ],
        200: [
            api.patch("/secrets/KEY", {"value": f"{MARKER}-2"}),
            api.get("/secrets"),
            api.get("/secrets/KEY"),
            pages.get("secrets"),
            pages.get("secret_replace", "KEY"),
        ],
    }
    for status, group in replies.items():
        for reply in group:
            assert reply.status_code == status
            assert MARKER not in reply.text
    assert stored() == f"{MARKER}-2"
    events = AuditEvent.objects.filter(target="KEY")
    assert [event.action for event in events] == ["secret.replaced", "secret.created"]
    assert MARKER not in serializers.serialize("json", [*events, *Secret.objects.all()])


def test_pasting_keeps_inner_lines_and_drops_the_space_around_them(pages):
    pages.post("secret_new", name=" KEY ", value=" first\r\nsecond\u00a0\r\n")
    assert stored() == "first\nsecond"


def test_a_secret_in_use_names_its_users_and_stays(owner, pages):
    secret_put(owner, "KEY", MARKER)
    add_server(owner.workspace, "one", config=REMOTE)
    add_server(owner.workspace, "two", config=STDIO, enabled=False)
    assert "Used by one, two" in text(pages.get("secrets"))
    with pytest.raises(Blocked, match=r"“one”.*“two”"):
        secret_delete(owner, "KEY")
    assert stored() == MARKER


def test_disabling_a_preset_releases_its_secret(owner):
    secret_put(owner, "GITHUB_TOKEN", MARKER)
    github = McpServer.objects.filter(name="github")
    github.update(enabled=True)
    with pytest.raises(Blocked):
        secret_delete(owner, "GITHUB_TOKEN")
    github.update(enabled=False)
    secret_delete(owner, "GITHUB_TOKEN")
    assert not Secret.objects.exists()


@pytest.mark.parametrize("server", [{"config": STDIO}, {"config": REMOTE, "host_trusted": True}])
def test_a_secret_that_reaches_the_host_needs_host_trust(owner, admin, server):
    add_server(owner.workspace, "inside", **server)
    with pytest.raises(Forbidden, match="host trust"):
        secret_put(admin, "KEY", "first")
    secret_put(owner, "KEY", MARKER)
    with pytest.raises(Forbidden, match="host trust"):
        secret_put(admin, "KEY", "second")
    assert stored() == MARKER


def test_any_admin_sets_the_secret_of_a_public_server(admin):
    add_server(admin.workspace, "outside", config=REMOTE)
    secret_put(admin, "KEY", MARKER)
    assert stored() == MARKER
