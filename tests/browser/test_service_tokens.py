from playwright.sync_api import expect

from agentsettings.workspaces.models import ServiceToken, User


def test_issue_a_service_token_see_it_named_at_leaving_and_revoke_it(visit_as, admin):
    User.objects.filter(pk=admin.user.pk).update(has_host_trust=True)
    visit = visit_as(admin)
    page = visit.open("tokens")
    visit.press("New service token")
    visit.field("Name").fill("config-ci")
    visit.field("Lend it my host trust").check()
    visit.check_looks("service-token-new")
    page.get_by_role("button", name="Issue token").dblclick()
    expect(page.get_by_text("as_service_").first).to_be_visible()
    visit.press("Done")
    expect(
        page.get_by_text("Issued by admin@example.com, whose host trust it borrows")
    ).to_be_visible()
    assert ServiceToken.objects.count() == 1
    visit.check_looks("service-tokens")

    visit.open("member_remove", admin.user.pk)
    expect(page.get_by_text("You have seen the service token “config-ci”")).to_be_visible()

    visit.open("tokens")
    page.on("dialog", lambda dialog: dialog.accept())
    visit.press("Revoke")
    expect(page.locator(".toast")).to_have_text("Service token revoked.")
