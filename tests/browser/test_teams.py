from playwright.sync_api import expect

from profiles.rules.services import rule_create
from tests.support.scim import Scim


def test_keep_a_team_and_let_a_provider_keep_another(visit, owner, admin, member):
    scim = Scim(owner)
    scim.group("Security", scim.user(admin.user.email), scim.user("new@example.com"))
    page = visit.open("teams")
    visit.press("New team")
    visit.field("Name").fill("Platform")
    visit.field(admin.user.email).check()
    visit.check_looks("new-team")
    page.get_by_role("button", name="Create team").dblclick()
    expect(page.locator(".toast")).to_have_text("Team “Platform” created.")

    asks = {"name": "deploys", "effect": "ask", "tools": "*", "approver": "team:Security"}
    rule_create(owner, asks)
    visit.press("Edit Security")
    visit.field(member.user.email).check()
    visit.press("Save team")
    expect(page.get_by_text("approval by member@example.com")).to_be_visible()
    visit.press("Widen access")
    expect(page.get_by_text("member@example.com (by hand)")).to_be_visible()
    visit.check_looks("teams")

    visit.open("members")
    visit.check_looks("members-with-scim")
    visit.press("Replace the token")
    visit.press("Issue token")
    expect(page.locator("dialog pre").last).to_contain_text("as_scim_")
    assert scim.get("/Users").status_code == 401
