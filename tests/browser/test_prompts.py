import pytest
from playwright.sync_api import expect

from governor.protocol.outcomes import Outcome
from governor.runs.models import Run
from governor.runs.planning.plans import Task
from governor.runs.reports import run_finish
from profiles.choices import Theme
from tests.support.cast import launch, make_profile


def test_a_template_is_composed_from_fragments_as_they_are_typed(visit, profile):
    page = visit.open("profile_prompt", profile.pk)
    visit.field("Instructions").fill("Follow {STYLE}. Lately: {MEMORY_LATEST}")
    visit.field("Instructions are a template").check()
    expect(page.get_by_text("No fragment has the name")).to_be_visible()

    rows = page.get_by_role("group", name="Fragment")
    visit.press("Add fragment")
    rows.last.get_by_label("Name").fill("STYLE")
    rows.last.get_by_label("Text").fill("the house style")
    visit.press("Add dated note")
    rows.last.get_by_label("Text").fill("we froze the API")
    expect(page.locator("pre").first).to_have_text(
        "Follow the house style. Lately: we froze the API"
    )
    visit.press("Add action")
    visit.check_looks("prompt")
    visit.press("Remove action")
    visit.press("Save changes")
    expect(page.locator(".toast")).to_contain_text("version 2")
    profile.refresh_from_db()
    assert (sorted(profile.fragments.values()), profile.actions) == (
        ["the house style", "we froze the API"],
        [],
    )


def test_a_preset_is_written_in_the_browser(visit):
    page = visit.open("prompt_presets")
    page.locator("button.primary").first.click()
    visit.field("Name").fill("house")
    page.locator("dialog textarea").fill("You work at Acme.")
    page.locator("dialog button.primary").click()
    expect(page.locator("main")).to_contain_text("You work at Acme.")
    visit.check_looks("presets")


@pytest.mark.parametrize("theme", [Theme.SOLARIZED, Theme.DRACULA])
def test_a_themed_run_offers_its_action(visit, owner, theme):
    actions = [{"label": "Write the tests", "prompt": "Test it."}]
    profile = make_profile(owner, theme=theme, actions=actions)
    run = launch(owner, profile, task=Task("Add a flag.")).run
    run_finish(run, "owner", Outcome("succeeded", answer="Added `--quiet`."))
    page = visit.open("run", run.pk)
    expect(page.locator(f"[data-theme={theme}]")).to_be_attached()
    visit.check_looks(f"run-{theme}")
    visit.press("Write the tests")
    expect(page.locator("h1")).to_contain_text("Queued")
    assert Run.objects.first().prompt == "Test it."
