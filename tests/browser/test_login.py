from playwright.sync_api import expect

from agentsettings.workspaces.models import Scope
from agentsettings.workspaces.services.tokens import login_collect, login_start


def test_confirm_a_login_by_its_code(visit, server):
    login, secret = login_start(machine="laptop", scope=Scope.RUN, address="192.0.2.1")
    page = visit.open("tokens")
    page.goto(f"{server}/terminal")
    visit.field("Code").fill(login.code)
    visit.check_looks("login-code")
    visit.press("Continue")
    expect(page.get_by_role("heading")).to_contain_text(login.code)
    visit.check_looks("login-confirm")
    visit.press("Confirm")
    expect(page.get_by_role("heading")).to_have_text("Login confirmed")
    visit.check_looks("login-confirmed")
    assert login_collect(secret).status == "confirmed"
