from pathlib import Path

from playwright.sync_api import expect

from tests.support.calls import log_calls
from tests.support.cast import launch


def test_the_export_follows_filters_that_are_only_typed(visit, owner):
    run = launch(owner).run
    log_calls(run, "hub.read")
    log_calls(run, "hub.write", outcome="denied")
    page = visit.open("audit")
    for outcome, tool in [("Denied", "hub.write"), ("Allowed", "hub.read")]:
        visit.field("Outcome").select_option(label=outcome)
        with page.expect_download() as download:
            visit.press("Export CSV")
        _, row = Path(download.value.path()).read_text().splitlines()
        assert tool in row


def test_a_phone_shows_when_each_event_happened(visit):
    page = visit.open("audit")
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 900})
        expect(page.locator("tbody tr").first.locator("time:visible")).to_have_count(1)
    visit.check_looks("audit-log")
