import pytest
from playwright.sync_api import expect

from agentsettings.workspaces.services.accounts import reset_path_for
from tests.support.cast import PASSWORD
from tests.support.factors import code_for
from tests.support.sso import providing, trust


@pytest.fixture
def provider(settings):
    with providing() as provider:
        trust(settings, provider.url)
        yield provider


def sign_in(visit, provider, email):
    provider.knows(email, email)
    # The provider's own page takes its style sheet from the internet.
    visit.page.route(lambda url: url.startswith("https://"), lambda route: route.fulfill(body=""))
    visit.page.get_by_role("button", name="Continue with Example ID").click()
    visit.page.get_by_placeholder("sub").fill(email)
    visit.press("Authorize")


def test_an_owner_opens_their_domain_and_a_colleague_joins(provider, visit, visit_as, server):
    visit.open("members")
    visit.press("link single sign-on", "link")
    visit.check_looks("sso-link")
    sign_in(visit, provider, "owner@example.com")
    visit.press("People", "link")
    visit.press("Open to example.com")
    visit.press("Open")
    expect(visit.page.get_by_role("button", name="Close to example.com")).to_be_visible()
    visit.check_looks("members-domain")

    colleague = visit_as(None)
    colleague.page.goto(server)
    colleague.check_looks("sso-sign-in")
    sign_in(colleague, provider, "colleague@example.com")
    colleague.check_looks("sso-offers")
    colleague.press("Join Acme")
    expect(colleague.page.get_by_text("pipx install")).to_be_visible()
    colleague.check_looks("get-started")


def test_inviting_a_pasted_list(visit, member):
    visit.open("members")
    visit.press("Invite")
    visit.field("Email addresses").fill(
        "Email\nOne <a@example.com>; b@example.com\nmember@example.com"
    )
    visit.check_looks("invite")
    visit.press("Create invitations")
    expect(visit.page.get_by_role("heading", name="Invited 2 people")).to_be_visible()
    visit.check_looks("invited")
    visit.press("Done")
    expect(visit.page.get_by_role("button", name="Revoke")).to_have_count(2)


def test_resetting_a_password_without_mail(owner, visit_as, server):
    visit = visit_as(None)
    visit.page.goto(server)
    visit.press("Forgot your password?", "link")
    visit.check_looks("reset-by-command")
    visit.page.goto(server + reset_path_for(owner.user.email))
    visit.check_looks("reset")
    for field in visit.page.locator("[type=password]").all():
        field.fill("a much better secret")
    visit.press("Set password")
    expect(visit.page.get_by_role("button", name="Account: owner@example.com")).to_be_visible()


def test_an_owner_requires_it_and_a_member_links(provider, visit, visit_as, member, server):
    visit.page.goto(f"{server}/accounts/sso/")
    sign_in(visit, provider, "owner@example.com")
    visit.press("Workspace", "link")
    visit.press("Require single sign-on")
    expect(visit.page.get_by_role("dialog")).to_contain_text("member@example.com is not linked")
    visit.check_looks("require-sso")
    visit.page.get_by_role("button", name="Require", exact=True).dblclick()
    expect(visit.page.get_by_role("button", name="Allow passwords")).to_be_visible()
    visit.check_looks("general-sso")

    theirs = visit_as(member)
    theirs.open("tokens")
    theirs.check_looks("barred")
    sign_in(theirs, provider, "member@example.com")
    expect(theirs.page).to_have_url(f"{server}/w/acme/settings/tokens")
    expect(theirs.page.get_by_role("button", name="Account: member@example.com")).to_be_visible()


def test_adding_a_second_factor_and_signing_in_with_it(visit, visit_as, server):
    visit.open("general")
    visit.press("Require a second factor")
    visit.press("Add a second factor", "link")
    visit.check_looks("factor-set-up")
    key = visit.page.locator("pre").inner_text()
    visit.field("Code").fill(code_for(key))
    visit.field("Password").fill(PASSWORD)
    visit.page.get_by_role("button", name="Turn on").dblclick()
    expect(visit.page.get_by_role("heading", name="Save your recovery codes")).to_be_visible()
    visit.check_looks("factor-recovery-codes")
    visit.press("Done", "link")
    expect(visit.page.get_by_role("heading", name="General")).to_be_visible()

    later = visit_as(None)
    later.page.goto(f"{server}/accounts/second-factor/")
    later.field("Email").fill("owner@example.com")
    later.field("Password").fill(PASSWORD)
    later.press("Sign in")
    later.check_looks("factor-code")
    later.field("Code").fill(code_for(key, 1))
    later.page.get_by_role("button", name="Sign in").dblclick()
    expect(later.page.get_by_text("10 recovery codes left")).to_be_visible()
    later.check_looks("factor-change")
