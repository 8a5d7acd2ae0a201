from playwright.sync_api import expect

from capabilities.mcps.services import server_save, server_update
from capabilities.models import PersonalSecret

WIKI = {
    "url": "https://wiki.example/mcp",
    "headers": {"Authorization": "Bearer ${{ personal.WIKI_TOKEN }}"},
}


def test_connect_review_a_change_and_disconnect(visit, owner):
    server_save(owner, name="wiki", label="Wiki", config=WIKI, enabled=True)
    page = visit.open("connections")
    visit.press("Set Wiki")
    visit.field("WIKI_TOKEN").fill("made-up")
    page.get_by_role("button", name="Save & allow").dblclick()
    expect(page.get_by_text("Connected", exact=True)).to_be_visible()

    server_update(owner, "wiki", config=WIKI | {"url": "https://elsewhere.example/mcp"})
    page.reload()
    visit.check_looks("connections")
    visit.press("Review Wiki")
    expect(page.locator("dialog")).to_contain_text("elsewhere.example")
    expect(visit.field("WIKI_TOKEN")).to_be_empty()
    visit.check_looks("connection-review")
    visit.press("Save & allow")
    expect(page.get_by_text("Connected", exact=True)).to_be_visible()

    visit.press("Disconnect Wiki")
    visit.press("Disconnect")
    expect(page.get_by_text("Not connected")).to_be_visible()
    assert not PersonalSecret.objects.exists()
