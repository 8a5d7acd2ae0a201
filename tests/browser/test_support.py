from playwright.sync_api import expect

from agentsettings.workspaces.models import Scope
from agentsettings.workspaces.services.tokens import token_create
from profiles.services.lifecycle import profile_promote
from tests.support.cast import PASSWORD, launch, make_profile
from tests.support.staff import REASON, Staff


def test_support_finds_a_workspace_steps_in_and_is_seen(visit_as, server, owner, member, profile):
    profile_promote(owner, make_profile(owner, "Everyday"))
    run = launch(member, profile).run
    token_create(member, name="laptop", scope=Scope.RUN, days=1)
    visit = visit_as(None)
    page = visit.page

    def confirm(title):
        visit.field("Reason").fill(REASON)
        visit.press(title)

    def follow(name):
        page.locator("#content").get_by_role("link", name=name, exact=True).first.click()
        page.wait_for_load_state()

    page.goto(server)
    page.locator("[name=login]").fill(Staff().user.email)
    page.locator("[name=password]").fill(PASSWORD)
    visit.press("Sign in")
    visit.check_looks("support-no-workspace")
    visit.press("Open the support admin", role="link")
    page.get_by_role("searchbox", name="Address, name").fill("acme")
    visit.press("Find")
    visit.check_looks("support-home")

    follow(f"{run} in acme")
    follow("Cancel run")
    confirm("Cancel run")
    expect(page.get_by_text(f"Cancelled {run} in acme.")).to_be_visible()
    visit.check_looks("support-run")

    follow("Acme")
    visit.check_looks("support-workspace")
    follow("Transfer ownership")
    visit.field("New owner").select_option(label=member.user.email)
    visit.check_looks("support-transfer")
    confirm("Transfer ownership")
    expect(page.get_by_text("member@example.com, owner")).to_be_visible()

    follow("Profiles")
    for name in ("Helper", "Everyday"):
        page.get_by_role("row", name=name).get_by_role("checkbox").check()
    page.locator("[name=action]").select_option(label="Disable profile")
    visit.check_looks("support-profiles")
    visit.press("Go")
    confirm("Disable profile")
    expect(page.get_by_role("alert")).to_contain_text("default cannot be disabled")
    visit.check_looks("support-refused")

    page.goto(f"{server}/admin/workspaces/auditevent/")
    visit.check_looks("support-events")
    page.get_by_role("row", name="support.ownership_transferred").get_by_role("link").click()
    visit.check_looks("support-event")

    theirs = visit_as(member)
    expect(theirs.open("audit").get_by_text(f"Reason: {REASON}")).to_have_count(3)
    theirs.check_looks("support-in-the-log")
