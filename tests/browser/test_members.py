from playwright.sync_api import expect

from agentsettings.workspaces.models import Role, User
from agentsettings.workspaces.services.invitations import invitation_create
from agentsettings.workspaces.services.members import holders, host_trust_set
from agentsettings.workspaces.services.workspaces import workspace_create
from governor.triggers.automations import automation_create
from tests.support.api import Api
from tests.support.cast import launch
from tests.support.runners import Claimant


def test_see_what_ends_then_remove_an_admin(visit, owner, admin):
    Api(admin)
    Claimant(admin)
    launch(admin)
    invitation_create(admin, role=Role.MEMBER, email="friend@example.com")
    automation_create(admin, name="triage", project="default", prompt="Triage it.")
    host_trust_set(owner, admin.user.pk, trusted=True)
    User.objects.filter(pk=admin.user.pk).update(email_verified=False)
    page = visit.open("members")
    visit.press("Change role")
    visit.check_looks("change-role")
    visit.press("Cancel")
    visit.press("Remove")
    expect(page.locator("dialog li")).to_have_count(6)
    visit.check_looks("remove-member")
    page.locator("dialog").get_by_role("button", name="Remove").dblclick()
    expect(page.locator(".toast")).to_have_text("admin@example.com is no longer a member of Acme.")
    assert list(holders()) == [owner.user]


def test_change_a_password_from_one_of_two_namesakes(visit, owner):
    workspace_create(owner.user, name="Acme")
    Claimant(owner)
    page = visit.open("runners")
    visit.press("Acme")
    expect(page.get_by_role("link", name="Acme acme-2")).to_be_visible()
    visit.check_looks("workspace-menu")
    page.keyboard.press("Escape")
    visit.press("Account: owner@example.com")
    visit.press("Change password", "link")
    expect(visit.field("Someone else may have used this account")).not_to_be_checked()
    visit.check_looks("change-password")
