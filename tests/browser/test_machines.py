import httpx2
from django.utils import timezone
from playwright.sync_api import expect

from governor.machines import sessions
from governor.machines.services import machine_connect
from governor.protocol.machines import CHECK_IN
from governor.runs.models import Machine, Run
from profiles.services.lifecycle import profile_promote
from tests.support.cast import make_profile
from tests.support.machines import FACTS, Simulated


def test_get_started_turns_green_and_leads_to_a_live_session(visit_as, owner, member):
    profile_promote(owner, make_profile(owner, reasoning_effort="low", persona="Be brief."))
    visit = visit_as(member)
    page = visit.open("get_started")
    expect(page.get_by_text("Waiting for your machine")).to_be_visible()

    def post(credential, sent):
        bearer = {"Authorization": f"Bearer {credential}"}
        return httpx2.post(visit.server + CHECK_IN, json=sent, headers=bearer).json()

    laptop = Simulated(member, post)
    remote = "git@git.example:acme/app.git"
    session = laptop.start(remote=remote, branch="fix-basket", commit="ab12" * 10)
    laptop.call(session, "cat .env", outcome="denied", rule="rule credential-files")
    laptop.check_in()
    expect(page.get_by_text("It works.")).to_be_visible()
    visit.check_looks("get-started-done")

    visit.press("See the session", "link")
    expect(page.locator(".run-usage")).to_contain_text("not reported")
    with page.expect_response(lambda reply: "/runs/" in reply.url and reply.status == 204):
        pass  # From now on, polls are answered without Django.
    request = {"model": "claude-sonnet-5-5", "input_tokens": 90_000, "output_tokens": 400}
    laptop.add("used", session, requests=[request])
    laptop.check_in()
    expect(page.locator(".run-usage")).to_contain_text("estimated")
    visit.check_looks("session")

    Run.objects.update(last_seen_at=timezone.now() - sessions.SILENCE)
    sessions.close_silent_sessions()
    expect(page.locator("#run-status")).to_have_text("Out of touch")
    expect(page.locator("#run-cancel")).to_have_count(0)
    laptop.check_in()
    expect(page.locator("#run-status")).to_have_text("Running")
    page.on("dialog", lambda question: question.accept())
    visit.press("Cancel run")
    expect(page.locator("#run-status")).to_have_text("Cancelled")


def test_finding_and_revoking_one_machine_among_many(visit, owner, member):
    page = visit.open("machines")
    visit.check_looks("machines-none")
    clients = {"claude": "2.1.358", "codex": "0.177.3", "cursor": "", "vscode": "1.120.0"}
    for number in range(55):
        facts = FACTS | {"name": f"laptop-{number}", "clients": clients}
        machine_connect(member, key=str(number), **facts)
    visit.open("machines")
    page.get_by_label("Search machines").fill("laptop-5")
    expect(page.locator("tbody tr")).to_have_count(6)
    visit.check_looks("machines")

    page.on("dialog", lambda question: question.accept())
    visit.press("Revoke laptop-54")
    expect(page.locator("tbody tr")).to_have_count(5)
    assert [str(each) for each in Machine.objects.exclude(ended_at=None)] == ["laptop-54"]
