from django.conf import settings
from playwright.sync_api import expect

from profiles.rules.services import rule_named, rule_update
from tests.support.calls import log_native_call
from tests.support.cast import launch


def test_from_a_call_to_a_rule_and_on_to_a_pause(visit, owner):
    run = launch(owner).run
    log_native_call(run, "make deploy")
    log_native_call(run, "make test")
    page = visit.open("run", run.pk)
    page.locator(".timeline summary", has_text="make deploy").click()
    visit.press("New rule from this call", "link")
    replay = page.locator("#rule-preview")
    expect(replay).to_contain_text("would have refused 1 of 2 calls")

    visit.field("Tools").fill("native.shell, native.we")
    visit.press("native.web")
    visit.press("Add Hosts (unless)")
    page.keyboard.type("https://acme.example")
    visit.press("Create rule")
    expect(visit.field("Hosts (unless)")).to_be_focused()
    visit.field("Hosts (unless)").fill("acme.example")
    expect(replay).to_contain_text("unless it reaches only acme.example")
    visit.check_looks("rule")
    page.get_by_role("button", name="Create rule").dblclick()
    expect(page.locator("#history tbody tr")).to_have_count(1)

    # Someone else saves, and the sign-in ends. Neither loses anything.
    rule_update(owner, "deny-make-deploy", {"reason": "Use the pipeline."})
    cookies = page.context.cookies()
    page.context.clear_cookies(name=settings.SESSION_COOKIE_NAME)
    visit.field("Ask").check()
    visit.press("Save rule")
    expect(page.locator(".toast.error")).to_contain_text("signed out")
    page.context.add_cookies(cookies)
    visit.press("Save rule")
    visit.press("Widen access")
    expect(page.locator("#history tbody tr")).to_have_count(3)
    visit.errors = [error for error in visit.errors if "401" not in error]
    saved = rule_named(owner, "deny-make-deploy")
    assert (saved.effect, saved.reason) == ("ask", "Use the pipeline.")

    visit.open("rules")
    visit.field("Command, path, address or JSON arguments").fill("sudo make deploy")
    page.keyboard.press("Enter")
    expect(page.locator("#verdict")).to_contain_text("The rule deny-make-deploy decides.")
    visit.press("Pause all agents")
    visit.field("Reason").fill("A token has leaked.")
    visit.press("Pause now")
    expect(page.locator("#paused")).to_contain_text("A token has leaked.")
    visit.check_looks("rules")
    visit.press("Lift the pause")
    visit.press("Let agents go on")
    expect(page.locator("#paused")).to_have_count(0)
