import re
import time

import pytest
from django.contrib.auth.hashers import make_password
from playwright.sync_api import expect

from agentsettings.workspaces.models import Workspace
from capabilities.mcps.services import tool_update
from governor.inbox.kinds import Answer
from governor.inbox.models import Decision
from governor.inbox.services import decision_take
from tests.support.cast import launch, make_profile
from tests.support.decisions import approval, question, tool_changes
from tests.support.mcp import connected
from tests.support.upstreams import Upstream, add_server


@pytest.fixture
def upstream(server, owner):
    with Upstream() as running:
        add_server(owner, {"url": running.url})
        yield running


@pytest.fixture
def agent(server, owner, member, upstream):
    asks = {
        "capability_allowlist": ["supacloud.full"],
        "autonomy_level": "supervised",
        "interactive_approvals": True,
    }
    with connected(server, launch(member, make_profile(owner, **asks)).token) as client:
        yield client


def said(call):
    return call.result(30).content[0].text


def test_a_held_call_appears_and_is_approved_then_one_is_rejected_by_keyboard(
    visit_as, admin, agent, upstream, record_property
):
    visit = visit_as(admin)
    page = visit.open("inbox")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    call = agent.start("hub__write", path="notes.txt")
    expect(page.locator(".decision")).to_contain_text("notes.txt")
    expect(page.locator("#inbox-count")).to_have_text("1 waiting")
    assert (call.done(), upstream.calls) == (False, [])

    pressed = time.monotonic()
    page.get_by_role("button", name="Approve", exact=True).click()
    assert said(call) == "write done"
    record_property("seconds_from_click_to_result", time.monotonic() - pressed)
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    expect(page.locator("#inbox-count")).to_be_hidden()

    call = agent.start("hub__write", path="other.txt")
    expect(page.locator(".decision")).to_contain_text("other.txt")
    page.keyboard.type("jnNot that jar")
    page.keyboard.press("Escape")
    page.keyboard.press("r")
    assert said(call) == "admin@example.com rejected this: Not that jar"
    assert upstream.calls == [("write", {"path": "notes.txt"})]

    visit.field("Status").select_option("History")
    expect(page.locator(".decision").first).to_contain_text("Not that jar")
    assert "status=history" in page.url
    visit.check_looks("inbox-history")


def test_a_refused_call_is_approved_through_its_link(visit_as, server, owner, member, upstream):
    tool_update(owner, "hub", "write", {"destructive": True})
    profile = make_profile(owner, capability_allowlist=["hub.*"])
    with connected(server, launch(member, profile).token) as agent:
        link = re.search(r"http\S+", agent.refusal("hub__write", path="notes.txt"))[0]
        visit = visit_as(owner)
        page = visit.open("inbox")
        page.goto(link)
        expect(page.locator(".decision")).to_contain_text("No agent is waiting")
        visit.check_looks("inbox-request")
        page.get_by_role("button", name="Approve", exact=True).dblclick()
        expect(page.locator(".toast")).to_contain_text("Nothing has run yet")
        page.wait_for_load_state()
        visit.field("Status").select_option("History")
        expect(page.locator(".decision")).to_contain_text("Nothing has run yet")
        visit.check_looks("inbox-approved-unused")
        agent.result("hub__write", path="notes.txt")
    assert upstream.calls == [("write", {"path": "notes.txt"})]


def test_a_deploy_needs_its_secret_and_an_admin(visit_as, admin, member, agent, upstream):
    tool_update(admin, "hub", "write", {"tier": "deploy"})
    Workspace.objects.update(deploy_secret=make_password("open sesame"))
    call = agent.start("hub__write", version="2.1")

    onlooker = visit_as(member).open("inbox")
    expect(onlooker.locator(".decision")).to_contain_text("hub.write")
    expect(onlooker.locator(".decision").get_by_role("button")).to_have_count(0)
    status = onlooker.evaluate(
        """async url => (await fetch(url, {
            method: "POST",
            headers: JSON.parse(document.body.getAttribute("hx-headers")),
            body: new URLSearchParams({verdict: "approve", confirmation: "open sesame"}),
        })).status""",
        member.workspace.url("decision", Decision.objects.get().pk),
    )
    assert status == 403

    visit = visit_as(admin)
    page = visit.open("inbox")
    visit.field("Note").fill("Release day")
    visit.field("Deploy secret").fill("guess")
    visit.press("Approve")
    expect(page.locator(".field-error")).to_have_text("That is not the deploy secret.")
    expect(visit.field("Deploy secret")).to_be_focused()
    visit.check_looks("inbox-deploy")
    visit.field("Deploy secret").fill("open sesame")
    visit.press("Approve")
    assert (said(call), len(upstream.calls)) == ("write done", 1)
    assert Decision.objects.get().note == "Release day"


def test_the_list_changes_around_what_is_typed_and_selected(visit, owner, admin, profile):
    run = launch(owner, profile).run
    tool_changes(owner, "edit", "move")
    untouched, asked = approval(run), question(run)
    page = visit.open("inbox")
    page.keyboard.type("jjjxjx")
    visit.field("Your answer").fill("Spaces, because")

    approval(run, path="late.txt")
    for decision in (untouched, asked):
        decision_take(admin, decision.pk, Answer(approves=False))
    expect(page.locator(f"#decision-{untouched.pk}")).to_have_count(0)
    expect(page.locator(".decision").first).to_contain_text("late.txt")
    expect(visit.field("Your answer")).to_be_focused()
    expect(visit.field("Your answer")).to_have_value("Spaces, because")
    expect(page.locator(f"#decision-{asked.pk} .gone")).to_be_visible()
    visit.check_looks("inbox")

    visit.press("Approve selected")
    expect(page.locator(".toast")).to_have_text("Approved 2 proposals.")
    expect(page.locator(".decision")).to_have_count(2)


def test_a_signed_out_page_says_so_once(visit):
    page = visit.open("inbox")
    cookies = page.context.cookies()
    page.context.clear_cookies()
    expect(page.locator("#inbox-stale")).to_be_visible()
    expect(page.locator("#inbox-count-stale")).to_be_visible()
    expect(page.locator(".toast")).to_have_count(0)
    visit.check_looks("inbox-signed-out")
    page.context.add_cookies(cookies)
    expect(page.locator("#inbox-stale")).to_be_hidden()
    expect(page.locator("#inbox-count-stale")).to_be_hidden()
    page.close()
    visit.errors[:] = [error for error in visit.errors if "status of 401" not in error]


def test_a_hidden_tab_rests_and_an_idle_one_slows_down(visit):
    visit.page.clock.install()
    page = visit.open("members")
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 5)
    page.evaluate(
        """() => {
            window.polls = 0;
            document.addEventListener("htmx:beforeSend", () => window.polls++);
        }"""
    )

    def polls_in(seconds):
        before = page.evaluate("polls")
        for _ in range(seconds // 2):
            expect(page.locator("#inbox-count.htmx-request")).to_have_count(0)
            page.clock.run_for(2_000)
        return page.evaluate("polls") - before

    def set_hidden(is_hidden):
        expect(page.locator("#inbox-count.htmx-request")).to_have_count(0)
        page.evaluate(
            """value => {
                Object.defineProperty(document, "hidden", {value, configurable: true});
                document.dispatchEvent(new Event("visibilitychange"));
            }""",
            is_hidden,
        )

    assert polls_in(4) == 2
    page.clock.fast_forward(60_000)
    assert polls_in(10) == 1
    set_hidden(True)
    assert polls_in(12) == 0
    before = page.evaluate("polls")
    set_hidden(False)
    assert page.evaluate("polls") == before + 1
    assert polls_in(4) == 2


def test_a_long_call_is_previewed_and_read_whole_before_approving(visit, owner):
    approval(launch(owner).run, content="line\n" * 10_000 + "the end", path="notes.txt")
    page = visit.open("inbox")
    expect(page.locator(".decision")).to_contain_text("notes.txt")
    visit.check_looks("inbox-long-call")
    page.get_by_role("link", name="Read the whole call").click()
    expect(page.locator(".decision pre")).to_contain_text("the end")
    page.get_by_role("button", name="Approve", exact=True).dblclick()
    expect(page.locator(".toast")).to_contain_text("Approved")
