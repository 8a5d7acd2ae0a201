from random import Random

import pytest
from playwright.sync_api import expect

from governor.learning.proposals import propose
from governor.learning.rollouts import assignment
from governor.protocol.outcomes import Outcome
from governor.runs.models import Witness
from governor.runs.reports import run_finish
from tests.support.cast import launch, make_profile
from tests.support.outcomes import feed

CAREFUL, HASTY, THOROUGH = "Run the tests.", "Skip the tests.", "Run the tests twice."


@pytest.fixture
def profile(owner, monkeypatch):
    monkeypatch.setattr(assignment, "random", Random(0))
    profile = make_profile(owner, "Fixer", persona=CAREFUL)
    feed(profile, "claude-sonnet-5-5", [1, 1, 0] * 10)
    return profile


def work(owner, profile, until):
    """How a run goes depends only on the prompt that it was really given."""
    for number in range(100):
        run = launch(owner, profile).run
        prompt = run.plan["system_prompt"]
        succeeds = THOROUGH in prompt or (CAREFUL in prompt and number % 3 > 0)
        outcome = Outcome("succeeded" if succeeds else "failed", cost_usd=0.5)
        run_finish(run, owner.user.email, outcome, Witness.ADMIN)
        if until(profile.rollouts.first()):
            return run
    raise AssertionError("A hundred runs were not enough.")


def test_a_bad_change_started_from_the_editor_goes_back_by_itself(visit, owner, profile):
    page = visit.open("profiles", query=f"?selected={profile.pk}")
    page.locator("#id_persona").fill(HASTY)
    visit.field("Description").fill("Quick")
    visit.press("Try on a share of runs")
    expect(page.locator("#trial")).to_contain_text("This form also changes: Description.")
    expect(page.locator("#id_persona")).to_have_value(HASTY)

    visit.press("Dismiss")
    expect(page.locator("#trial")).to_have_count(0)
    visit.field("Description").fill("")
    visit.press("Try on a share of runs")
    expect(page.locator("#trial ins")).to_have_text(HASTY)
    visit.check_looks("rollout-try")
    visit.field("Share of runs (%)").fill("50")
    page.mouse.move(0, 0)
    page.get_by_role("button", name="Start rollout").dblclick()
    expect(page.locator("#rollout")).to_contain_text("the prompt on 50% of runs")

    work(owner, profile, until=lambda rollout: rollout.observations.count() == 5)
    page.reload()
    expect(page.locator(".on-trial")).to_contain_text("3 0% 0–56% $0.50")
    visit.check_looks("rollout-running")

    last = work(owner, profile, until=lambda rollout: not rollout.is_running)
    page.reload()
    expect(page.locator("#rollout h2")).to_have_text("Last rollout Rolled back")
    expect(page.locator("#rollout")).to_contain_text("It succeeded less often")
    assert all(CAREFUL in launch(owner, profile).run.plan["system_prompt"] for _ in range(8))
    visit.open("run", last.pk)
    expect(page.locator("#rollout-side")).to_contain_text("On the trial side")


def test_a_good_proposal_is_tried_and_then_promoted_from_the_inbox(visit, owner, profile):
    propose(profile, "test twice", {"persona": THOROUGH}, subject="", evidence={"summary": ""})
    page = visit.open("inbox")
    visit.press("Try on a share of runs")
    visit.field("Share of runs (%)").fill("50")
    visit.press("Start rollout")
    expect(page.locator("#proposals")).to_contain_text("It is being tried on 50% of runs")

    visit.open("profile_editor", profile.pk)
    page.locator("#id_persona").fill(HASTY)
    expect(page.locator("#impact")).to_contain_text("Saving rolls back the rollout")
    page.once("dialog", lambda leaving: leaving.accept())

    work(owner, profile, until=lambda rollout: rollout.verdict)
    visit.open("inbox")
    promotion = page.locator("article", has_text="promote the change")
    expect(promotion.locator("ins")).to_have_text(THOROUGH)
    expect(promotion).to_contain_text("It did better: 100% success")
    visit.check_looks("rollout-inbox")
    visit.press("Promote")
    expect(promotion).to_have_count(0)

    visit.open("profile_governor", profile.pk)
    expect(page.locator("#rollout h2")).to_have_text("Last rollout Promoted")
    assert all(THOROUGH in launch(owner, profile).run.plan["system_prompt"] for _ in range(8))
