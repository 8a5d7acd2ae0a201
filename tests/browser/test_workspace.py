import pytest
from playwright.sync_api import expect

from agentsettings.workspaces.services.accounts import setup_secret
from tests.support.cast import PASSWORD, launch


def test_set_up_then_invite_a_colleague(visit_as, server):
    first = visit_as(None)
    first.page.goto(f"{server}/setup/{setup_secret()}")
    first.check_looks("setup")
    first.field("Email").fill("owner@example.com")
    first.field("Password").fill(PASSWORD)
    first.field("Workspace name").fill("Acme")
    first.press("Create workspace")
    first.press("People", "link")
    first.press("Invite")
    first.press("Create invitations")
    link = first.page.locator("dialog pre").inner_text()
    first.press("Done")
    expect(first.page.get_by_text("Open invitations")).to_be_visible()

    second = visit_as(None)
    second.page.goto(link)
    second.field("Email").fill("member@example.com")
    second.field("Password").fill(PASSWORD)
    second.press("Create account and join")
    second.press("Account: member@example.com")
    second.press("Sign out")
    second.check_looks("sign-in")
    second.field("Email").fill("member@example.com")
    second.field("Password").fill(PASSWORD)
    second.press("Sign in")
    expect(second.page.get_by_role("heading", level=1)).to_have_text("Overview")
    second.press("Agents & profiles", "link")
    expect(second.page.get_by_text("Read-only: only")).to_be_visible()


@pytest.mark.parametrize(
    "route", ["general", "members", "projects", "tokens", "audit", "models", "runs"]
)
def test_each_page_looks_right(visit, member, api, profile, route):
    launch(member, profile)
    visit.open(route)
    visit.check_looks(route)


def test_delete_the_workspace(visit):
    page = visit.open("general")
    visit.press("Delete workspace")
    visit.field("Type acme to confirm").fill("acme")
    visit.check_looks("delete-workspace")
    visit.press("Delete")
    expect(page.locator(".toast")).to_have_text("Deleted “Acme”.")
    expect(page).to_have_url(f"{visit.server}/workspaces/join")
