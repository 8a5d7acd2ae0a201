import csv
import io
import json
from datetime import UTC, datetime
from importlib import import_module
from urllib.parse import urlencode

import pytest
from django.apps import apps

from agentsettings.workspaces import audit_search
from agentsettings.workspaces.models import AuditEvent
from agentsettings.workspaces.models.audit import Outcome
from agentsettings.workspaces.services.workspaces import (
    project_create,
    project_delete,
    project_update,
)
from governor.gateway.auditing import record_call
from governor.machines.check_ins import CheckIns
from governor.runs import search
from governor.runs.lifecycle.ending import run_cancel
from governor.runs.models import Run, Spend
from governor.runs.planning.plans import Task
from profiles.policy.machine import Machine
from profiles.policy.native import footprint_as_json, footprint_of
from tests.support.api import Api
from tests.support.calls import log_native_call
from tests.support.cast import launch
from tests.support.commands import agentsettings
from tests.support.machines import Simulated
from tests.support.pages import Pages, html
from tests.support.runners import Claimant

APP = "git@github.com:Acme/app.git"


def rows_of(response):
    return list(csv.DictReader(io.StringIO(response.getvalue().decode("utf-8-sig"), newline="")))


def runs_found(pages, api, **query):
    """The page, its export and the API must agree."""
    listed = [int(link.text[4:]) for link in html(pages.get("runs", **query)).select(".row-link")]
    assert [int(row["id"]) for row in rows_of(pages.get("run_export", **query))] == listed, query
    for count in ("true", "false"):
        reply = api.get(f"/runs?count={count}&{urlencode(query)}").json()
        assert [run["id"] for run in reply["items"]] == listed, query
    return set(listed)


def events_found(api, **query):
    items = api.get(f"/audit?{urlencode(query)}").json()["items"]
    lines = api.get(f"/audit/export?format=jsonl&{urlencode(query)}").getvalue().splitlines()
    assert [json.loads(line) for line in lines] == items
    return items


def session_in(actor, remote):
    laptop = Simulated(
        actor, lambda key, sent: json.loads(CheckIns().answer(key, json.dumps(sent)))
    )
    laptop.start(remote=remote)
    laptop.check_in()
    return Run.objects.latest("pk")


def test_a_repository_is_found_in_any_spelling_after_its_project_has_gone(owner, pages, api):
    project_create(owner, name="app", repository="https://example.com/old/place")
    claimed = launch(owner, project="app", task=Task("Work."), queue=True).run
    project_update(owner, "app", repository=APP)
    assert Claimant(owner).claim()["id"] == claimed.pk
    local = launch(owner, project=None, remote="https://me:pw@github.com/acme/app/").run
    session = session_in(owner, "ssh://git@github.com:22/acme/app")
    other = launch(owner, remote="https://github.com/notacme/app").run
    ours = {claimed.pk, local.pk, session.pk}
    for run in (claimed, local, session, other):
        log_native_call(run, "ls")
        run_cancel(owner, run.pk)
    project_update(owner, "app", repository="https://example.com/new/place")
    project_delete(owner, "app")

    spellings = [APP, "https://GitHub.com/acme/app", "github.com/acme/app.git", "acme/app"]
    for query in [*({"repository": each} for each in spellings), {"project": "app"}]:
        assert runs_found(pages, api, **query) == ours
        calls = events_found(api, action="tool.called", **query)
        assert {call["run_id"] for call in calls} == ours
        assert {(c["project"], c["repository"]) for c in calls} == {("app", "github.com/acme/app")}
    for elsewhere in ("gitlab.com/acme/app", "old/place", "new/place", "/", "%"):
        assert not runs_found(pages, api, repository=elsewhere)
        assert not events_found(api, repository=elsewhere)
    assert events_found(api, project="app")[0]["action"] == "project.deleted"


def test_an_upgrade_finds_where_earlier_runs_worked(owner):
    project_create(owner, name="app", repository=APP)
    project_create(owner, name="gone")
    launch(owner, project="app")
    run_cancel(owner, launch(owner, project="gone").run.pk)
    project_delete(owner, "gone")
    session_in(owner, "https://example.com/a/b.git")
    Run.objects.update(project_name="", repository="")
    import_module("governor.runs.migrations.0010_find_places_of_runs").find_places(apps, None)
    assert list(Run.objects.values_list("project_name", "repository")) == [
        ("default", "example.com/a/b"), ("gone", ""), ("app", "github.com/acme/app"),
    ]  # fmt: skip


def test_calls_and_their_runs_are_found_by_rule_outcome_and_command(owner, pages, api):
    first, second = launch(owner).run, launch(owner).run
    log_native_call(first, "git push --force", outcome="denied", rule="404")
    log_native_call(first, "ls")
    log_native_call(second, 'echo "café" > C:\\notes', rule="no-404")
    cases = [
        ({"rule": "404"}, {first}), ({"outcome": "denied"}, {first}), ({"q": "PUSH git"}, {first}),
        ({"q": '"café" C:\\notes'}, {second}), ({"outcome": "allowed"}, {first, second}),
        ({"q": "push", "outcome": "allowed"}, set()), ({"rule": "no"}, set()),
    ]  # fmt: skip
    for query, runs in cases:
        ids = {run.pk for run in runs}
        assert runs_found(pages, api, **query) == ids, query
        assert {event["run_id"] for event in events_found(api, **query)} == ids, query


def test_a_word_is_found_in_either_case_and_after_the_cut(owner, pages, api):
    short, long = launch(owner, task=Task("Ändere das.")).run, launch(owner).run
    ending = 'cat "Überblick (1).md" && git push --force'
    for run, command in [(short, ending), (long, f"cat Отчёт <<E\n{'x' * 5000}\nE\n{ending}")]:
        arguments = {"command": command}
        footprint = footprint_of("native.shell", arguments, Machine(home="/home/somewhere"))
        call = (run, "native.shell", arguments, Outcome.ALLOWED, "Geprüft")
        record_call(*call, footprint=footprint_as_json(footprint))
    both = {short.pk, long.pk}
    cases = {"git push": both, "überblick (1)": both, "GEPRÜFT": both, "отЧЁТ": {long.pk}}
    for words, ids in (cases | {"ü.erblick": set(), "somewhere": {long.pk}}).items():
        assert runs_found(pages, api, q=words) == ids, words
        assert {event["run_id"] for event in events_found(api, q=words)} == ids, words
    assert runs_found(pages, api, text="ändere") == {short.pk}


def test_runs_are_found_as_usage_counts_them(owner, member, pages, api):
    team = owner.workspace.teams.create(name="Platform")
    overnight, idle = launch(member).run, launch(owner).run
    Run.objects.update(created_at=datetime(2026, 3, 31, 23, 59, 59, tzinfo=UTC))
    Spend.objects.create(
        workspace=owner.workspace, run=overnight, person=member.user, day="2026-04-01",
        model="fallback", teams={team.pk: team.name}, profile_name="deleted",
    )  # fmt: skip
    assert runs_found(pages, api, until="2026-03-31") == {overnight.pk, idle.pk}
    for query in (
        {"since": "2026-04-01"}, {"team": "Platform"}, {"model": "fallback"},
        {"profile": "deleted"}, {"person": member.user.email},
    ):  # fmt: skip
        assert runs_found(pages, api, **query) == {overnight.pk}
    for query in (
        {"since": "2026-04-02"},
        {"team": "x"},
        {"model": "fallback", "until": "2026-03-31"},
    ):
        assert not runs_found(pages, api, **query)
    assert runs_found(Pages(member), Api(member, "read"), until="2026-04-01") == {overnight.pk}


@pytest.mark.parametrize(
    "query",
    [
        {"since": "2026-03-02", "until": "2026-03-01"}, {"outcome": "x"}, {"q": "x" * 201},
        {"since": "2026-03-01T00:00:00-08:00"}, {"since": "03/01/2026"}, {"until": "0"},
    ],
)  # fmt: skip
def test_a_bad_filter_is_refused_everywhere(pages, api, query):
    for route in ("runs", "run_export", "audit", "audit_export"):
        assert pages.get(route, **query).status_code == 422
    for path in ("/runs", "/audit", "/audit/export"):
        assert api.get(f"{path}?{urlencode(query)}").status_code == 422


def test_an_export_of_runs_goes_past_the_pages_window(owner, pages, monkeypatch):
    monkeypatch.setattr(search, "WINDOW", 2)
    for prompt in ["=needle", *["hay"] * 4]:
        launch(owner, task=Task(prompt))
    assert not html(pages.get("runs", text="needle")).select(".row-link")
    assert [row["prompt"] for row in rows_of(pages.get("run_export", text="needle"))] == [
        "'=needle"
    ]


@pytest.mark.processes
def test_the_command_prints_the_whole_export(server, owner, pages, api, monkeypatch):
    monkeypatch.setattr(audit_search, "REACH", 2)
    run = launch(owner, remote=APP).run
    for command in ["git push", *["ls"] * 5, "git push é"]:
        log_native_call(run, command)

    def audit(*options):
        variables = {"AGENTSETTINGS_URL": server, "AGENTSETTINGS_TOKEN": api.token}
        return agentsettings("audit", "--repository", "acme/app", *options, **variables)

    page = pages.get("audit_export", repository="acme/app", q="push").getvalue().decode()
    assert audit("--search", "push").stdout.splitlines() == page.splitlines()
    assert len(page.splitlines()) == 3
    lines = audit("--format", "jsonl").stdout.splitlines()
    ids = AuditEvent.objects.filter(run_id=run.pk).values_list("pk", flat=True)
    assert [json.loads(line)["id"] for line in lines] == list(ids)
    refused = audit("--action", "tool.call")
    assert (refused.returncode, refused.stdout, "action" in refused.stderr) == (1, "", True)
