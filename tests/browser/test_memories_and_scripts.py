from playwright.sync_api import expect

from capabilities.memories.services import memory_create


def test_write_and_find_a_memory(visit, owner):
    memory_create(owner, name="tone", content="I like short answers.", scope="personal")
    page = visit.open("memories")
    visit.press("New memory")
    visit.field("Name").fill("release-day")
    visit.field("Content").fill("Releases go out on Tuesdays.")
    visit.check_looks("memory-new")
    visit.press("Create memory")
    rows = page.locator("#memory-list li")
    expect(rows).to_have_count(2)
    visit.check_looks("memories")
    page.get_by_label("Search memories").fill("tuesday")
    expect(rows).to_have_count(1)


def test_write_a_script(visit):
    page = visit.open("scripts")
    visit.press("New script")
    visit.field("Name").fill("clear-cache")
    page.locator("[name=body]").fill("echo cleared")
    visit.check_looks("script-new")
    visit.press("Create script")
    page.get_by_text("Source").click()
    expect(page.get_by_text("echo cleared")).to_be_visible()
    visit.check_looks("scripts")
