from playwright.sync_api import expect

from governor.runs.planning.plans import Task
from tests.support.cast import launch
from tests.support.runners import Bearer, Claimant


def test_follow_a_run_to_its_end(visit, api, owner, profile):
    page = visit.open("runs")
    expect(page.get_by_text("agentsettings login")).to_be_visible()
    visit.check_looks("runs-empty")

    run = launch(owner, profile, task=Task("Fix the build"), source="local").run
    visit.open("run", run.pk)
    lines = [{"kind": "tool", "text": "Read Makefile"}, {"kind": "message", "text": "Found it."}]
    api.post(f"/runs/{run.pk}/heartbeat", {"lines": lines})
    expect(page.get_by_role("log")).to_contain_text("Found it.")

    outcome = {"answer": "**Fixed** <b>it</b>", "turns": 3, "input_tokens": 1200, "cost_usd": 0.42}
    api.post(f"/runs/{run.pk}/finish", {"status": "succeeded", **outcome})
    expect(page.locator("#run-status")).to_have_text("Succeeded")
    expect(page.locator(".markdown")).to_have_text("Fixed <b>it</b>")
    expect(page.get_by_text(f"agentsettings resume {run.pk}")).to_be_visible()
    expect(page.locator("#run-cancel, #run-poll")).to_have_count(0)
    expect(page.locator("#run-output p")).to_have_count(2)
    visit.check_looks("run")

    visit.open("runs")
    expect(page.get_by_text("$0.42 reported")).to_be_visible()
    visit.check_looks("runs")


def test_start_a_run_cancel_it_and_see_its_last_report(visit, owner):
    page = visit.open("runs")
    visit.press("New run")
    visit.field("Prompt").fill("Fix the build")
    visit.check_looks("run-new")
    visit.press("Queue run")
    expect(page.locator("#run-status")).to_have_text("Queued")
    claim = Claimant(owner).claim()

    page.once("dialog", lambda dialog: dialog.accept())
    visit.press("Cancel run")
    expect(page.get_by_text(f"Cancelled by {owner.user.email}.")).to_be_visible()
    visit.field("What next?").fill("Try again")
    outcome = {"status": "cancelled", "answer": "Half done", "cost_usd": 0.42}
    Bearer(claim["claim_token"]).post(f"/runs/{claim['id']}/finish", outcome)
    expect(page.get_by_text("$0.42 reported")).to_be_visible()
    expect(page.locator("#run-poll")).to_have_count(0)
    expect(visit.field("What next?")).to_have_value("Try again")
    expect(visit.field("What next?")).to_be_focused()
