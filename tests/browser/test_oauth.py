from concurrent.futures import ThreadPoolExecutor
from queue import Queue

import pytest
from playwright.sync_api import expect
from starlette.responses import HTMLResponse, RedirectResponse

from agentsettings.workspaces.services.workspaces import workspace_create
from governor.runs.models import Run
from tests.browser.test_sso import provider, sign_in  # noqa: F401
from tests.support.cast import PASSWORD
from tests.support.oauth import Keychain, answer_in, asking, client_id_for, redeem, signed_in
from tests.support.server import serving


@pytest.fixture
def callback():
    """A client's listener. Like some editors' pages, it sends the browser on to another origin."""

    async def listener(scope, receive, send):
        if scope["type"] == "http":
            onward = f"http://localhost:{scope['server'][1]}/done?{scope['query_string'].decode()}"
            is_first = scope["path"] == "/callback"
            await (RedirectResponse(onward) if is_first else HTMLResponse("Done"))(
                scope, receive, send
            )

    with serving(listener) as url:
        yield f"{url}/callback"


def sign_in_with_password(page):
    page.get_by_label("Email").fill("owner@example.com")
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()


def answer_of(page):
    page.wait_for_url("**/done?*")
    return answer_in(page.url)


def test_the_sdk_connects_through_the_browser(visit_as, owner, profile, server, callback):
    workspace_create(owner.user, name="Side project")
    visit, opened, answered = visit_as(None), Queue(), Queue()

    def browse(address):
        opened.put(address)
        return answered.get(timeout=120)

    def list_tools():
        with signed_in(server, browse, Keychain(), callback=callback, mode="legacy") as agent:
            return agent.tools()

    with ThreadPoolExecutor() as thread:
        tools = thread.submit(list_tools)
        visit.page.goto(opened.get(timeout=60))
        sign_in_with_password(visit.page)
        expect(visit.page.get_by_text("Choose a workspace")).to_be_visible()
        visit.check_looks("consent-workspace")
        visit.press("Acme acme", "link")
        visit.field("Profile").select_option("Helper")
        visit.check_looks("consent")
        visit.page.mouse.move(0, 0)
        visit.page.get_by_role("button", name="Allow").dblclick()
        answered.put(answer_of(visit.page))
        assert tools.result(60)
    assert Run.objects.get().profile == profile

    visit.actor = owner
    visit.open("clients").on("dialog", lambda dialog: dialog.accept())
    expect(visit.page.get_by_role("link", name="The SDK")).to_be_visible()
    visit.check_looks("clients")
    visit.press("Disconnect")
    expect(visit.page.get_by_text("No connected clients")).to_be_visible()


def test_a_second_tab_and_an_ended_sign_in(visit, server, callback):
    first, second = visit.page, visit.page.context.new_page()
    for page, state in [(first, "first"), (second, "second")]:
        page.goto(server + asking(redirect_uri=callback, state=state))
    second.get_by_role("button", name="Deny").click()
    assert answer_of(second) == {"error": "access_denied", "state": "second", "iss": server}

    first.context.clear_cookies(name="sessionid")
    visit.press("Allow")
    expect(first.get_by_text("You are signed out.")).to_be_visible()
    assert "401" in visit.errors.pop()
    second.goto(f"{server}/accounts/login/")
    sign_in_with_password(second)
    second.wait_for_url("**/w/acme/**")
    first.go_back()
    visit.press("Allow")
    answer = answer_of(first)
    assert answer["state"] == "first"
    assert "access_token" in redeem(answer["code"], redirect_uri=callback)
    assert Run.objects.count() == 1


def test_single_sign_on_leads_back_to_the_consent_page(provider, visit, visit_as, server):  # noqa: F811
    visit.open("members")
    visit.press("link single sign-on", "link")
    sign_in(visit, provider, "owner@example.com")
    expect(visit.page.get_by_role("link", name="People", exact=True)).to_be_visible()

    site, later = "https://chat.example.com/back", visit_as(None)
    later.page.goto(server + asking(client_id=client_id_for(site), redirect_uri=site))
    sign_in(later, provider, "owner@example.com")
    expect(later.page.get_by_text("the website chat.example.com")).to_be_visible()
    later.check_looks("consent-website")


def test_the_dialog_leads_with_the_commands_and_keeps_tokens_last(visit, profile, server):
    visit.open("profiles", query=f"?selected={profile.pk}")
    visit.press("Connect a client")
    shown = [f"agentsettings login {server}\nagentsettings connect", f"{server}/mcp"]
    expect(visit.page.locator("dialog pre")).to_have_text(shown)
    expect(visit.page.get_by_role("button", name="Create token")).to_be_hidden()
    visit.page.get_by_text("Paste a token into").click()
    visit.check_looks("connect-ways")
