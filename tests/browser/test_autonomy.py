from playwright.sync_api import expect


def test_the_table_follows_the_slider_and_overrides_are_saved(visit):
    page = visit.open("general")
    effects = page.locator("[data-effect-at-stop]")
    visit.field("Autonomy").press("ArrowRight")
    expect(effects).to_have_text(["Allow"] * 4)
    visit.field("Destructive calls").select_option("deny")
    visit.press("Save changes")
    expect(page.locator(".gains")).to_have_text("scaffold calls, without asking")
    visit.press("Widen access")
    expect(page.get_by_text("Workspace saved.")).to_be_visible()
    expect(visit.field("Destructive calls")).to_have_value("deny")

    visit.press("Set a secret")
    visit.field("New secret").fill("open sesame")
    visit.field("Repeat it").fill("open sesame")
    visit.press("Save secret")
    expect(page.get_by_text("Deploy secret saved.")).to_be_visible()
    visit.check_looks("general-autonomy")

    visit.open("projects")
    visit.press("Edit")
    expect(effects).to_have_text(["Allow"] * 4)
    visit.field("Autonomy").press("ArrowRight")
    expect(effects).to_have_text(["Deny"] * 4)
    visit.check_looks("project-autonomy")
