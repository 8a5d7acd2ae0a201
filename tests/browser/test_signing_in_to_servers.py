import pytest
from playwright.sync_api import expect

from capabilities.mcps.client.targets import UpstreamError
from capabilities.mcps.services import server_connect, server_save
from capabilities.models import OAuthGrant
from tests.support.cast import launch, make_profile
from tests.support.mcp import post
from tests.support.provider import Provider
from tests.support.scim import Scim
from tests.support.server import eventually

WHO = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "notes.who"}}


@pytest.fixture
def provider():
    with Provider() as running:
        yield running


def allow(visit, account):
    visit.page.get_by_role("button", name="Sign in to Notes").dblclick()
    visit.field("Account").fill(account)
    visit.press("Allow")
    expect(visit.page.get_by_text("Signed in", exact=True)).to_be_visible()


def test_two_people_call_as_themselves_until_one_leaves(server, visit_as, provider, owner, member):
    server_save(owner, name="notes", label="Notes", config={"url": provider.url}, enabled=True)
    with pytest.raises(UpstreamError):
        server_connect(owner, "notes")
    admin = visit_as(owner)
    expect(admin.open("mcp", "notes").locator("h1")).to_contain_text("Needs sign-in")
    admin.press("Set up sign-in")
    admin.field("Each person, as themselves").check()
    admin.check_looks("who-signs-in")
    admin.press("Save")
    allow(admin, "owner")
    admin.press("Connect")
    admin.page.locator("dialog").get_by_role("button", name="Connect").click()
    expect(admin.page.locator("h1")).to_contain_text("Healthy")
    admin.check_looks("signed-in-server")

    profile = make_profile(owner, capability_allowlist=["notes.*"])
    tokens = [launch(actor, profile).token for actor in (owner, member)]
    refusal = post(server, tokens[1], WHO).json()["result"]["content"][0]["text"]
    visit = visit_as(member)
    visit.page.goto(refusal.split()[-1])
    allow(visit, "member")
    visit.check_looks("signed-in-connections")
    results = [post(server, token, WHO).json()["result"] for token in tokens]
    assert [each["structuredContent"]["account"] for each in results] == ["owner", "member"]

    visit.page.close()
    scim = Scim(owner)
    scim.set_active(scim.user(member.user.email), False)
    assert [post(server, token, WHO).status_code for token in tokens] == [200, 401]
    assert OAuthGrant.objects.get().person == owner.user
    eventually(lambda: [each.subject for each in provider.access.values()] == ["owner"])

    admin.press("Disconnect Notes")
    expect(admin.page.get_by_text("Not signed in")).to_be_visible()
    assert provider.refresh == {}
