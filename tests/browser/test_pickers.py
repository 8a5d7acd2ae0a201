from playwright.sync_api import expect

from agentsettings.web import forms
from tests.support.cast import make_profile


def test_find_a_profile_that_is_not_listed(visit, owner, monkeypatch):
    monkeypatch.setattr(forms, "LISTED", 2)
    zebra = make_profile(owner, "Zebra")
    page = visit.open("audit")
    visit.field("Search for a profile").fill("zeb")
    expect(visit.field("Profile")).to_have_value(str(zebra.pk))
    visit.press("Filter")
    expect(page.locator("tbody tr")).to_have_count(1)
    assert "zeb" not in page.url
    visit.check_looks("picker-in-filters")

    visit.open("schedules")
    page.get_by_role("button", name="New schedule").first.click()
    visit.field("Name").fill("daily")
    visit.field("Search for a profile").fill("zeb")
    visit.field("Search for a profile").press("Enter")
    expect(visit.field("Profile")).to_have_value("zebra")
    expect(visit.field("Name")).to_have_value("daily")
    visit.check_looks("picker-in-dialog")
