from django.conf import settings
from playwright.sync_api import expect

from capabilities.mcps.services import server_save
from capabilities.models import Script
from governor.learning.proposals import propose
from profiles.selectors import default_profile, get_profile
from tests.support.cast import make_profile


def question_on(page):
    return page.get_by_role("dialog", name="This change widens access")


def test_a_key_in_a_tier_box_asks_and_cancel_puts_it_back(visit, owner):
    server = server_save(owner, name="wiki", config={"command": "none"}, enabled=True)
    server.tools.create(name="edit", tier="ops", definition={})
    page, tier = visit.open("mcp", "wiki"), visit.field("Tier of edit")
    expect(page.get_by_text("gains 1 tool")).to_be_visible()

    tier.press("ArrowUp")
    expect(question_on(page)).to_contain_text("The floor")
    visit.check_looks("widening-tier")
    page.keyboard.press("Enter")  # Cancel has the focus.
    expect(tier).to_have_value("ops")
    assert server.tools.get().tier == "ops"

    tier.press("ArrowUp")
    visit.press("Widen access")
    expect(page.locator(".toast")).to_have_text("wiki.edit saved.")
    assert server.tools.get().tier == "read"

    visit.field("edit is enabled").uncheck()
    expect(page.get_by_text("Nobody yet")).to_be_visible()
    page.mouse.move(0, 0)  # Or it would be the second half of a double click.
    visit.field("edit is enabled").check()
    expect(question_on(page)).to_be_visible()
    page.context.clear_cookies(name=settings.SESSION_COOKIE_NAME)
    visit.press("Widen access")
    expect(page.locator(".toast.error")).to_contain_text("signed out")
    expect(visit.field("edit is enabled")).not_to_be_checked()
    visit.errors = [error for error in visit.errors if "401" not in error]


def test_a_question_over_a_dialog_keeps_what_was_typed(visit, owner):
    Script.objects.create(workspace=owner.workspace, name="ship", body="true", tier="deploy")
    page = visit.open("scripts")
    page.locator("[hx-get$='/ship/edit']").dispatch_event("click")
    visit.field("Description").fill("Typed with care")
    visit.field("Tier").select_option("Ops")
    save = page.locator("#dialog .primary")
    save.dblclick()
    expect(question_on(page)).to_contain_text("down from deploy")
    page.keyboard.press("Escape")
    expect(question_on(page)).to_have_count(0)
    expect(visit.field("Description")).to_have_value("Typed with care")

    save.click()
    visit.press("Widen access")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert Script.objects.values_list("tier", "description").get() == ("ops", "Typed with care")


def test_approving_in_the_inbox_asks(visit, owner):
    profile = make_profile(owner, native_tools=["read"])
    values = {"native_tools": ["read", "shell"]}
    propose(profile, "go back to version 1", values, subject="", evidence={"summary": "Worse."})
    page = visit.open("inbox")
    visit.press("Approve")
    expect(question_on(page)).to_contain_text("the CLI's own shell tool")
    visit.press("Widen access")
    expect(page.locator(".decision")).to_have_count(0)
    assert get_profile(owner, slug="helper").native_tools == ["read", "shell"]


def test_keeping_unsaved_edits_calls_the_promotion_off(visit, owner):
    profile = make_profile(owner, native_tools=["read"])  # No more than the floor.
    page = visit.open("profiles", query=f"?selected={profile.pk}")
    visit.field("Description").fill("Not saved yet")
    page.once("dialog", lambda confirm: confirm.dismiss())
    visit.press("Set as workspace default")
    expect(visit.field("Description")).to_have_value("Not saved yet")
    assert default_profile(owner.workspace) is None

    page.once("dialog", lambda confirm: confirm.accept())
    visit.press("Set as workspace default")
    expect(page.get_by_text("This is the workspace-default profile.")).to_be_visible()
