import httpx2
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from governor.learning.models import Observation
from governor.protocol.machines import CHECK_IN
from governor.runs.models import Run
from profiles.services.lifecycle import profile_promote
from tests.support.machines import Simulated
from tests.support.pull_requests import deliver, pull


def test_a_merge_counts_until_the_sessions_person_says_otherwise(visit_as, owner, member, profile):
    profile_promote(owner, profile)
    setup = visit_as(owner)
    setup.open("automations")
    setup.press("Count pull requests")
    expect(setup.page.get_by_text("No run is started.")).to_be_visible()
    setup.check_looks("count-pull-requests")
    secret, url = setup.page.locator("dialog pre").all_inner_texts()

    def post(credential, sent):
        bearer = {"Authorization": f"Bearer {credential}"}
        return httpx2.post(setup.server + CHECK_IN, json=sent, headers=bearer).json()

    laptop = Simulated(member, post)
    laptop.start(remote="git@github.com:acme/shop.git", branch="fix", model="claude-opus-5-5")
    laptop.check_in()
    deliver(url, secret, pull("merged"))
    setup.open("automation", "pull-requests")
    expect(setup.page.get_by_text("was merged, and matches a run")).to_be_visible()
    setup.check_looks("pull-request-deliveries")

    visit = visit_as(member)
    page = visit.open("run", Run.objects.get().pk)
    expect(page.get_by_text("a success, going by its pull request")).to_be_visible()
    page.get_by_role("button", name="Bad").dblclick()
    expect(page.get_by_role("button", name="Bad")).to_have_attribute("aria-pressed", "true")
    visit.check_looks("session-rated")
    assert Observation.objects.get().success is False

    other_tab = page.context.new_page()
    other_tab.goto(page.url)
    visit.press("Good")
    other_tab.get_by_role("button", name="Good").click()
    expect(other_tab.get_by_text("You rated it good.")).to_be_visible()
    Session.objects.all().delete()
    visit.press("Bad")
    expect(page.get_by_text("sign in").first).to_be_visible()
    visit.errors = [error for error in visit.errors if "401" not in error]
    assert Observation.objects.get().success is True
