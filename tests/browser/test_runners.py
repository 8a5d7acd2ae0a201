from playwright.sync_api import expect

from tests.support.cast import launch
from tests.support.runners import Claimant


def test_from_a_waiting_run_to_a_live_runner(visit, owner):
    page = visit.open("run", launch(owner, queue=True).run.pk)
    expect(page.get_by_text("No runner can take this run")).to_be_visible()
    visit.check_looks("run-without-a-runner")

    Claimant(owner, ["gpu"]).claim()
    page = visit.open("runners")
    visit.check_looks("runners")
    visit.press("New runner token")
    visit.field("Name").fill("Laptop")
    visit.press("Create token")
    expect(page.get_by_text("as_runner_").first).to_be_visible()
