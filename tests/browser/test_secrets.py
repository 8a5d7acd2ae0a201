from playwright.sync_api import expect


def test_add_replace_and_delete_a_secret(visit):
    page = visit.open("secrets")
    visit.check_looks("secrets-empty")
    visit.press("New secret")
    visit.field("Name").fill("GITHUB_TOKEN")
    visit.field("Value").fill("made-up")
    visit.check_looks("secret-new")
    visit.press("Save secret")
    expect(page.get_by_text("Used by github")).to_be_visible()
    visit.check_looks("secrets")
    visit.press("Replace")
    expect(visit.field("Value")).to_be_empty()
    visit.field("Value").fill("another")
    visit.press("Replace value")
    expect(page.get_by_text("Secret “GITHUB_TOKEN” replaced.")).to_be_visible()
    visit.press("Delete")
    page.locator("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No secrets yet")).to_be_visible()


def test_pass_host_trust_on(visit, admin):
    row = visit.open("members").get_by_role("row", name=admin.user.email)
    row.get_by_role("button", name="Host trust").click()
    visit.press("Give host trust")
    expect(row.locator(".badge")).to_have_text("Host trust")
    visit.check_looks("members-trust")
