from playwright.sync_api import expect

from tests.support.calls import log_calls
from tests.support.cast import launch, make_profile


def test_narrowing_a_profile_shows_its_impact_then_its_access(visit, owner):
    profile = make_profile(owner, capability_allowlist=["task.list", "task.create"])
    run = launch(owner, profile).run
    log_calls(run, "task.list", 6)
    log_calls(run, "task.create", 4, "unattended")

    page = visit.open("profile_editor", profile.pk)
    page.locator("#id_capability_allowlist").fill("task.list")
    summary = page.get_by_text("This would have blocked 4 of the last 10 calls.")
    expect(summary).to_be_in_viewport()
    summary.click()
    visit.check_looks("impact")

    # Signed out, neither preview keeps an answer that no longer fits what is typed.
    cookies = page.context.cookies()
    page.context.clear_cookies(name="sessionid")
    page.locator("#id_persona").fill("Be brief.")
    expect(page.get_by_text("The preview could not be loaded.")).to_have_count(2)
    visit.errors[:] = [error for error in visit.errors if "status of 401" not in error]
    page.context.add_cookies(cookies)
    page.locator("#id_persona").fill("Be very brief.")
    expect(summary).to_be_visible()
    expect(page.get_by_text("The preview could not be loaded.")).to_have_count(0)

    visit.press("Save changes")
    expect(page.get_by_text("as version 2")).to_be_visible()

    visit.press("Access", "link")
    expect(page.get_by_role("row").filter(has_text="task.create")).to_contain_text("Denied")
    visit.check_looks("access")

    visit.open("audit")
    visit.field("Outcome").select_option("unattended")
    visit.press("Filter")
    expect(page.locator("tbody tr")).to_have_count(4)
    visit.check_looks("audit-filtered")
