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

    visit.field("Project").select_option("default")
    visit.press("Save skill")
    expect(page.get_by_text("Skill “Release notes” saved.")).to_be_visible()
    visit.field("Project").select_option("")
    visit.press("Save skill")
    expect(page.locator("dialog")).to_contain_text("the skill release-notes")
    visit.press("Cancel")
    visit.field("Project").select_option("default")

    visit.open("skill_files", "release-notes")
    visit.press("Add a file")
    upload = {"name": "log.sh", "mimeType": "text/html", "buffer": b"git log <b>"}
    visit.field("File").set_input_files(upload)
    visit.field("Folder").fill("scripts")
    visit.press("Add file")
    visit.press("Make executable")
    expect(page.locator(".skill-tree .tag")).to_have_text("Executable")
    visit.press("Replace")
    visit.field("File").set_input_files(upload | {"buffer": b"git log --oneline <b>"})
    visit.press("Replace file")
    expect(page.get_by_role("region", name="Contents")).to_have_text("git log --oneline <b>")
    visit.check_looks("skill-files")
    visit.press("Make not executable")
    expect(page.locator(".skill-tree .tag")).to_have_count(0)
    visit.press("Delete")
    page.locator("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No files yet")).to_be_visible()

    visit.open("skill", "release-notes")
    visit.press("Delete")
    page.locator("dialog").get_by_role("button", name="Delete").click()
    expect(page.locator(".skill-card")).to_have_count(5)
