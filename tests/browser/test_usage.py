from datetime import timedelta
from decimal import Decimal
from pathlib import Path

from playwright.sync_api import expect

from governor.runs.usage.totals import this_month
from governor.spend.caps.services import cap_create
from tests.support.spending import on, spend


def test_an_owner_finds_who_spent_what_last_month(visit, owner, member, admin, profile):
    last_day = this_month() - timedelta(days=1)
    for days_before, cost in [(0, 30), (4, 12.5), (40, 900)]:
        with on(last_day - timedelta(days_before)):
            spend(member, profile, cost_usd=cost, input_tokens=4_000_000)
            spend(owner, input_tokens=3_000_000)
    with on(last_day - timedelta(9)):
        spend(admin, model="unheard-of", output_tokens=900)
    spend(owner, cost_usd=500)
    cap_create(owner, scope="workspace", monthly_usd=Decimal(600))

    page = visit.open("workspace")
    expect(page.locator("#spent")).to_contain_text("$500.00 83% of the $600.00 cap")
    visit.check_looks("overview-with-a-cap")
    page.locator("#spent").click()
    expect(page.locator("#usage-cost")).to_have_text("$500.00")
    visit.press("Last month", "link")
    expect(page.locator("#usage-cost")).to_have_text("$48.50")
    people = ["member@example.com", "owner@example.com", "admin@example.com"]
    expect(page.locator("tbody td:first-child")).to_have_text(people)
    expect(page.locator("tbody td:nth-child(3)")).to_have_text(["$42.50", "$6.00", "unpriced"])
    visit.check_looks("usage")

    visit.field("Also group by").select_option("Profile")
    visit.press("Show")
    page.reload()
    expect(page.locator("tbody tr").first).to_contain_text("helper")
    with page.expect_download() as download:
        visit.press("Download CSV", "link")
    assert '"member@example.com","helper","42.500000"' in Path(download.value.path()).read_text()

    visit.press("member@example.com", "link")
    expect(page.locator("tbody tr")).to_have_count(2)
    expect(page.locator("tbody tr")).to_contain_text(["$12.50 reported", "$30.00 reported"])
