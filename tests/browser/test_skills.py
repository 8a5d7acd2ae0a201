from playwright.sync_api import expect

from capabilities.models import Skill


def test_write_find_and_delete_a_skill(visit):
    page = visit.open("skills")
    visit.check_looks("skills")
    visit.press("New skill")
    visit.field("Internal name").fill("release-notes")
    visit.field("Label").fill("Release notes")
    visit.press("Create skill")
    expect(page.locator(".skill-card")).to_have_count(6)
    page.get_by_label("Source").select_option("Custom")
    expect(page.locator(".skill-card")).to_have_count(1)
    page.get_by_role("link", name="Edit skill").click()
    page.wait_for_url("**/release-notes/edit")

    visit.field("Instructions (Markdown)").fill(
        "# Steps\n\n1. Read the `log`.\n2. <b>Group</b> it."
    )
    preview = page.get_by_role("region", name="Preview")
    expect(preview.get_by_role("heading")).to_have_text("Steps")
    expect(preview).to_contain_text("<b>Group</b>")
    page.get_by_label("Codex").check()
    visit.check_looks("skill-editor")
    visit.press("Save skill")
    expect(page.get_by_text("Skill “Release notes” saved.")).to_be_visible()
    assert Skill.objects.get(name="release-notes").agent_targets == ["codex"]

    visit.press("Delete")
    page.locator("dialog").get_by_role("button", name="Delete").click()
    expect(page.locator(".skill-card")).to_have_count(5)
