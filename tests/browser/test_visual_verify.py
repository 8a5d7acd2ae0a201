from base64 import b64encode

from playwright.sync_api import expect

from governor.protocol.outcomes import Outcome
from governor.runs.checks.judging import verdict_give
from governor.runs.planning.plans import Task
from governor.runs.reports import run_finish
from tests.support.cast import launch, make_profile
from tests.support.images import picture


def test_look_at_a_low_scoring_change_and_approve_it(visit, api, owner):
    check = {"kind": "visual_verify", "viewports": ["1280x800", "390x844"]}
    profile = make_profile(owner, post_flight_checks=[check], interactive_approvals=True)
    run = launch(owner, profile, task=Task("Restyle the header")).run
    for moment in ("before", "after"):
        for width, height in [(1280, 800), (390, 844)]:
            view = {"moment": moment, "route": "/", "viewport": f"{width}x{height}"}
            image = b64encode(picture(size=(width, height))).decode()
            api.post(f"/runs/{run.pk}/screenshots", view | {"image": image})
    api.post(f"/runs/{run.pk}/finish", {"status": "succeeded"})
    run.children.update(status="running")
    verdict_give(judge := run.children.get(), 0.3, "The header covers the whole page.")
    run_finish(judge, "runner", Outcome("succeeded"))

    page = visit.open("inbox")
    after = page.get_by_alt_text("/ at 1280x800, after the change")
    expect(after).to_have_js_property("naturalWidth", 1280)
    visit.check_looks("visual-check")
    page.get_by_role("button", name="Approve", exact=True).click()
    expect(after).to_be_hidden()

    visit.open("run", run.pk)
    expect(page.locator("#run-status")).to_have_text("Succeeded")
    expect(after).to_be_visible()
    visit.check_looks("run-screenshots")
