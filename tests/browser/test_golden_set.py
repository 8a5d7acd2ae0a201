from playwright.sync_api import expect

from tests.support.runners import Bearer, Claimant


def test_write_a_case_and_follow_its_audit(visit, owner, profile):
    page = visit.open("golden_set", profile.pk)
    page.get_by_role("button", name="New case").click()
    page.get_by_label("Name", exact=True).fill("Sum")
    page.get_by_label("Prompt").fill("What is 2 + 2?")
    page.get_by_label("Answer contains").fill("4")
    visit.check_looks("golden-case")
    page.get_by_role("button", name="Save case").click()
    expect(page.get_by_role("cell", name="What is 2 + 2?")).to_be_visible()
    page.get_by_role("button", name="Run audit").click()
    expect(page.get_by_text("Under way")).to_be_visible()

    claim = Claimant(owner).claim()
    outcome = {"status": "succeeded", "answer": "Five", "cost_usd": 0.04}
    Bearer(claim["claim_token"]).post(f"/runs/{claim['id']}/finish", outcome)
    expect(page.get_by_text("The answer lacks “4”.")).to_be_visible()
    expect(page.get_by_role("button", name="Cancel audit")).to_have_count(0)
    visit.check_looks("golden-audit")

    visit.open("golden_set", profile.pk)
    visit.check_looks("golden-set")

    visit.press("Run audit")
    visit.press("Cancel audit")
    page.get_by_role("dialog").get_by_role("button", name="Cancel audit").click()
    expect(page.get_by_text(f"Cancelled by {owner.user.email}.", exact=False).first).to_be_visible()
