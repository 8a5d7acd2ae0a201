import json
from datetime import timedelta

import pytest

from agentsettings.workspaces.services.members import member_remove
from governor.runs import search
from governor.runs.lifecycle.ending import run_cancel
from governor.runs.models import Run
from governor.runs.planning.plans import Task
from profiles.services.active import active_set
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
    runs = [launch(owner, task=Task(word)).run for word in "aabbbbbaaab"]
    finding = search.Search(owner, search.Filters(text="a"))
    pages = [finding.page(2)]
    while before := pages[-1].older:
        pages.append(finding.page(2, before))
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


def test_runs_are_found_by_someone_who_has_left(pages, owner, member, outsider):
    launch(owner)
    launch(outsider)
    theirs = launch(member).run
    member_remove(owner, member.user)
    response = pages.get("runs", person=member.user.email)
    assert listed(response) == [f"Run {theirs.pk}"]
    assert text(response, "#id_person [selected]") == f"{member.user.email} (left)"
    assert outsider.user.email not in text(response)


def test_a_run_names_its_schedule_even_once_that_is_deleted(pages, api, owner):
    api.post(
        "/schedules", {"name": "tidy", "project": "default", "prompt": "Go", "cron": "0 9 * * *"}
    )
    run_id = api.post("/schedules/tidy/run").json()["id"]
    assert html(pages.get("run", run_id)).find(href=owner.workspace.url("schedule", "tidy"))
    api.delete("/schedules/tidy")
    assert "schedule tidy (deleted)" in text(pages.get("run", run_id), "#run-summary")


def test_a_run_says_who_cancelled_it(pages, admin, member):
    run = launch(member).run
    child, other = launch(member, parent=run).run, launch(member, parent=run).run
    run_cancel(member, other.pk, through=run)
    Pages(admin).post("run_cancel", run.pk)
    assert [text(pages.get("run", each.pk), ".notice") for each in (run, child, other)] == [
        f"Cancelled by {admin.user.email}.",
        f"Run {run.pk} was cancelled by {admin.user.email}.",
        f"Cancelled by run {run.pk}.",
    ]


def test_a_cancelled_run_is_followed_only_for_a_while(pages, owner, time_machine):
    run = run_cancel(owner, launch(owner).run.pk)
    poller = html(pages.get("run", run.pk)).select_one("#run-poll")
    headers = json.loads(poller["hx-headers"]) | {"HX-Request": "true", "HX-Target": "run-poll"}
    time_machine.move_to(run.ended_at + timedelta(minutes=3))
    last = pages.client.get(poller["hx-get"], headers=headers)
    assert (last.status_code, html(last).select("#run-poll")) == (200, [])


def test_new_run_queues_one_under_the_active_profile(member, profile):
    active_set(member, profile)
    pages, form = Pages(member), "form:has([name=prompt])"
    assert "New run" in text(pages.get("runs"), "header")
    response = pages.submit(pages.get("run_new"), form, prompt="Fix it")
    run = Run.objects.get()
    assert (run.status, run.prompt, run.profile) == ("queued", "Fix it", profile)
    assert response.url == member.workspace.url("run", run.pk)


@pytest.mark.parametrize("typed", [{"prompt": " "}, {"prompt": "Fix it", "profile": "gone"}])
def test_a_refused_new_run_keeps_its_prompt(pages, typed):
    response = pages.submit(pages.get("run_new"), "form:has([name=prompt])", **typed)
    assert (response.status_code, Run.objects.count()) == (422, 0)
    assert text(response, "textarea") == typed["prompt"].strip()
