from playwright.sync_api import expect


def test_queue_a_line_and_follow_it_up(visit):
    page = visit.open("terminal")
    visit.field("Command").fill("run default claude -p 'Fix the build'")
    visit.press("Run")
    expect(page.locator(".row-link")).to_be_visible()
    visit.check_looks("terminal")
    page.locator(".row-link").click()
    page.on("dialog", lambda dialog: dialog.accept())
    visit.press("Cancel run")
    visit.field("What next?").fill("Try again")
    visit.check_looks("follow-up")
    visit.press("Queue follow-up")
    expect(page.get_by_role("heading", name="Thread")).to_be_visible()


def test_add_an_item_and_dispatch_it(visit):
    page = visit.open("backlog")
    visit.press("New item")
    visit.field("Title").fill("Fix the build")
    visit.press("Add item")
    visit.press("Mark needs info")
    visit.press("Mark ready")
    expect(page.get_by_role("button", name="Mark needs info")).to_be_visible()
    visit.press("Dispatch")
    visit.press("Queue run")
    expect(page.locator("article")).to_contain_text("Queued")
    visit.check_looks("backlog")


def test_set_the_slack_signing_secret(visit):
    page = visit.open("slack")
    visit.press("Set signing secret")
    page.locator("[name=secret]").fill("a-signing-secret-for-tests")
    visit.press("Save secret")
    expect(page.get_by_role("button", name="Disconnect")).to_be_visible()
    visit.check_looks("slack")
