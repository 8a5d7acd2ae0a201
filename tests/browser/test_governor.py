from playwright.sync_api import expect

from agentsettings.workspaces.access import actor_in
from agentsettings.workspaces.models import User
from agentsettings.workspaces.services.accounts import setup_secret
from tests.support.cast import PASSWORD


def test_a_newcomer_tours_the_example_and_undoes_its_drift(visit_as, server):
    visit = visit_as(None)
    page = visit.page
    page.goto(f"{server}/setup/{setup_secret()}")
    page.locator("[name=email]").fill("owner@example.com")
    page.locator("[name=password]").fill(PASSWORD)
    page.locator("[name=workspace_name]").fill("Acme")
    visit.field("Also create an example workspace").check()
    shows_progress = page.get_by_role("button", name="Create workspace").evaluate(
        """button => {
            button.click();
            setTimeout(() => button.click(), 300); // A slow double click.
            return document.querySelector("progress").checkVisibility();
        }"""
    )
    assert shows_progress
    page.wait_for_url(lambda url: "/w/example-simulated" in url, timeout=120_000)
    expect(page.get_by_text("Simulated example.")).to_be_visible()

    visit.actor = actor_in(User.objects.get(), "example-simulated")
    profile = visit.actor.workspace.profiles.get(slug="bug-fixer")
    visit.open("profile_governor", profile.pk)
    visit.check_looks("governor")
    page.get_by_role("button", name="Approve").first.click()
    expect(page.get_by_text("Drift status: no signal")).to_be_visible()

    visit.open("inbox")
    visit.check_looks("example-inbox")
    visit.open("run", profile.runs.filter(purpose="work", status="failed").first().pk)
    visit.press("Good")
    visit.check_looks("rating")
