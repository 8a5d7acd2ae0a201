import json

from governor.runs import search
from governor.runs.ending import run_cancel
from governor.runs.plans import Task
from profiles.services.lifecycle import profile_delete
from tests.support.calls import log_calls
from tests.support.cast import launch
from tests.support.decisions import approval
from tests.support.pages import Pages, html, text


def listed(response):
    return [link.text for link in html(response).select(".row-link")]


def test_filters_narrow_the_list(pages, owner, member, profile):
    mine = launch(owner, profile, task=Task("100% done"), source="local").run
    theirs = launch(member, task=Task("100 left"), queue=True).run
    for query in ({"profile": "helper"}, {"text": "0% DONE"}, {"source": "local"}):
        assert listed(pages.get("runs", project="default", **query)) == [f"Run {mine.pk}"]
    for query in ({"person": member.user.email}, {"status": "queued"}):
        assert listed(pages.get("runs", **query)) == [f"Run {theirs.pk}"]
    assert listed(Pages(member).get("runs", text="100")) == [f"Run {theirs.pk}"]
    assert pages.get("runs", before="x").status_code == 422


def test_paging_finds_every_match_once_across_windows(owner, monkeypatch):
    monkeypatch.setattr(search, "WINDOW", 4)
    monkeypatch.setattr(search, "PER_PAGE", 2)
    runs = [launch(owner, task=Task(word)).run for word in "aabbbbbaaab"]
    pages = [search.find_runs(owner, {"text": "a"})]
    while before := pages[-1].older:
        pages.append(search.find_runs(owner, {"text": "a", "before": before}))
    assert [run for page in pages for run in page.runs] == [
        r for r in runs[::-1] if r.prompt == "a"
    ]


def test_a_poll_carries_only_what_is_new(pages, api, owner):
    run = launch(owner).run

    def say(first, line):
        lines = [{"kind": "message", "text": line}]
        api.post(f"/runs/{run.pk}/heartbeat", {"first": first, "lines": lines})

    say(0, "one")
    poller = html(pages.get("run", run.pk)).select_one("#run-poll")
    headers = json.loads(poller["hx-headers"]) | {"HX-Request": "true", "HX-Target": "run-poll"}
    assert pages.client.get(poller["hx-get"], headers=headers).status_code == 204
    say(1, "<two>")
    assert html(pages.client.get(poller["hx-get"], headers=headers)).text.strip() == "<two>"


def test_a_run_outlives_its_profile_without_the_attribution(pages, api, owner, profile):
    run = launch(owner, profile).run
    run_cancel(owner, run.pk)
    profile_delete(owner, profile)
    assert "helper" not in text(pages.get("run", run.pk), "main").lower()
    body = api.get(f"/runs/{run.pk}").json()
    assert body["profile"] is body["profile_version"] is body["plan"]["profile"] is None


def test_the_page_shows_calls_waiting_decisions_and_the_thread(pages, owner):
    first = launch(owner).run
    run = launch(owner, follows=first).run
    log_calls(run, "hub.read")
    waiting = approval(run)
    response = pages.get("run", run.pk)
    assert "hub.read" in text(response, "#run-record")
    assert html(response).find(href=owner.workspace.url("decision", waiting.pk))
    assert listed(response) == [f"Run {first.pk}", f"Run {run.pk}"]
