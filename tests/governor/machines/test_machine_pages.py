"""The Machines page, Get started's progress, and a session's run page."""

import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agentsettings.web.edits import CONFLICT
from agentsettings.workspaces.services.workspaces import project_named
from governor.machines.services import machine_connect
from governor.runs.models import Run
from profiles.services.lifecycle import profile_promote
from tests.support.cast import make_profile
from tests.support.machines import FACTS, Simulated
from tests.support.pages import Pages, html, text

USAGE = [{"model": "claude-sonnet-5-5", "input_tokens": 90_000, "output_tokens": 400}]


def connect(actor, name, **facts):
    return machine_connect(actor, key=name, **FACTS | {"name": name} | facts)[0]


def listed(pages, **query):
    return [name.get_text() for name in html(pages.get("machines", **query)).select("td strong")]


def test_an_admin_sees_and_revokes_any_machine_and_a_member_their_own(owner, member, pages):
    assert "agentsettings connect" in text(pages.get("machines"), ".empty pre")
    theirs, mine = connect(owner, "tower"), connect(member, "<b>book</b>")

    assert (listed(pages), listed(Pages(member))) == (["<b>book</b>", "tower"], ["<b>book</b>"])
    assert Pages(member).post("machine_revoke", theirs.pk).status_code == 404
    pages.post("machine_revoke", mine.pk)
    assert listed(pages) == ["tower"]


def test_a_search_finds_the_machines_that_have_every_word(owner, member, pages):
    connect(owner, "tower", clients={"codex": "0.177.3", "newcomer": ""})
    connect(member, "book", system="macOS", clients={"vscode": ""})

    for query, found in {
        "TOW": ["tower"],
        member.user.email: ["book"],
        "codex 0.177": ["tower"],
        "VS Code": ["book"],
        "codex macos": [],
        "\0 % " * 500: [],
    }.items():
        assert listed(pages, q=query) == found, query
    assert text(pages.get("machines", q="tower"), "td .tag") == "Codex 0.177.3 newcomer"


def test_more_machines_take_no_more_queries(owner, pages):
    def queries():
        with CaptureQueriesContext(connection) as made:
            listed(pages)
        return len(made)

    connect(owner, "first")
    listed(pages)
    with_one = queries()
    for number in range(50):
        connect(owner, f"machine-{number}")
    assert (queries(), listed(pages, page=2)) == (with_one, ["first"])


def test_get_started_polls_until_the_persons_own_first_call(owner, member, post):
    def progress(shown):
        return Pages(member).get("machine_progress", shown=shown)

    other = Simulated(owner, post)
    other.call(other.start())
    other.check_in()
    assert progress("waiting").status_code == 204

    laptop = Simulated(member, post)
    session = laptop.start()
    laptop.check_in()
    assert "laptop is connected" in text(progress("waiting"), "[data-poll]")

    laptop.call(session)
    laptop.check_in()
    done = progress("connected")
    assert "from Claude Code on laptop" in text(done, ".success")
    assert not html(done).select("[hx-get]")


def test_a_member_sees_all_of_their_session_and_nothing_that_it_cannot_have(owner, member, post):
    profile_promote(owner, make_profile(owner, reasoning_effort="low"))
    laptop, pages = Simulated(member, post), Pages(member)
    place = {"remote": "git@git.example:acme/app.git", "branch": "<i>fix", "commit": "ab12" * 10}
    session = laptop.start(client="cursor", **place)
    laptop.call(session, "cat .env", outcome="denied")
    laptop.add("noted", session, text="The prompt came late.")
    laptop.end(session)
    laptop.check_in()

    page = pages.get("run", Run.objects.get().pk)
    assert all(fact in text(page, "#session") for fact in ["Cursor", "laptop", *place.values()])
    assert "never recorded" in text(page, "#session")
    assert "Cost not reported" in text(page, ".run-usage dt, .run-usage dd")
    assert "profile: effort. The prompt came late." in text(page, ".notice.warning")
    assert '"command": "cat .env"' in text(page, "#calls pre")
    assert text(page, "main section:not(.run-output) h2") == "Session Tool calls Plan"
    assert "Max turns" not in text(page)
    row = text(pages.get("runs", source="session"), "tbody tr")
    assert "Cursor on laptop acme/app · <i>fix · ab12ab1" in row
    assert "not reported" in row


def test_a_sessions_cost_reaches_an_open_page(owner, pages, post):
    laptop = Simulated(owner, post)
    session = laptop.start()
    laptop.check_in()
    address = owner.workspace.url("run", Run.objects.get().pk)
    poller = html(pages.client.get(address)).select_one("#run-poll")
    headers = json.loads(poller["hx-headers"]) | {"HX-Target": "run-poll"}
    assert pages.client.get(address, headers=headers).status_code == 204

    laptop.add("used", session, requests=USAGE)
    laptop.check_in()
    usage = text(pages.client.get(address, headers=headers), ".run-usage :is(dt, dd)")
    assert "Input tokens 90,000 Output tokens 400 Cost so far $0." in usage


def test_the_project_form_sets_and_clears_its_profile(owner, pages, outsider):
    def choose(value):
        form = pages.get("project_edit", "default")
        reply = pages.submit(form, "main form[method=post]", profile=value)
        if "widens access" in text(reply):
            reply = pages.submit(reply, "main form")
        return reply.status_code

    ours, stale = make_profile(owner), pages.get("project_edit", "default")
    assert (choose("helper"), project_named(owner, "default").profile) == (302, ours)
    assert "Helper" in text(pages.get("projects"), "tbody")
    assert CONFLICT in text(pages.submit(stale, "main form[method=post]", profile="coder"))
    for bad in (make_profile(outsider, "Theirs").slug, "x" * 400, "\0"):
        assert (choose(bad), project_named(owner, "default").profile) == (422, ours)
    assert (choose(""), project_named(owner, "default").profile) == (302, None)


@pytest.mark.parametrize(("typed", "saved"), [("0", 0), ("721", 24), ("-1", 24), ("", 24)])
def test_general_sets_the_offline_hours(workspace, pages, typed, saved):
    pages.submit(pages.get("general"), "main form[method=post]", offline_hours=typed)
    workspace.refresh_from_db()
    assert workspace.offline_hours == saved
