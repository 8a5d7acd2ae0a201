from playwright.sync_api import expect

from governor.runs.models import Cap
from tests.support.cast import make_profile
from tests.support.spending import make_team, spend


def test_an_owner_caps_a_team_then_raises_and_deletes_the_cap(visit, owner, member):
    make_team(member, "Web")
    profile = make_profile(owner, monthly_token_cap=10**7, monthly_cost_cap_usd=15)
    spend(member, profile, cost_usd=12.5, input_tokens=2_000_000)

    page = visit.open("overview")
    visit.press("Spend", "link")
    visit.press("Caps", "link")
    visit.press("New cap")
    page.get_by_role("combobox", name="For").select_option("Team")
    visit.field("Name").fill("Wob")
    visit.field("Monthly cap (USD)").fill("10")
    visit.press("Add cap")
    expect(page.get_by_role("dialog")).to_contain_text("This workspace has no team “Wob”.")
    visit.check_looks("cap-form")
    visit.field("Name").fill("Web")
    page.get_by_role("button", name="Add cap").dblclick()
    row = page.locator("tbody tr").first
    expect(row).to_contain_text("$12.50 of $10.00 Reached")
    visit.check_looks("caps")

    visit.press("Change")
    visit.field("Monthly cap (USD)").fill("50")
    visit.press("Save cap")
    expect(row).to_contain_text("$12.50 of $50.00 25%")

    visit.press("Delete")
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.locator("tbody tr")).to_contain_text(["10,000,000 tokens 20%", "$15.00 83%"])
    expect(page.locator("tbody tr")).to_have_count(2)
    assert not Cap.objects.exists()
