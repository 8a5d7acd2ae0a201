"""A pause starts nothing, stops what runs unattended, and loses none of the work that waits."""

import hmac
from datetime import timedelta

import pytest
import time_machine
from django.test import Client
from django.utils import timezone

from agentsettings.workspaces.services.pausing import Paused, workspace_pause, workspace_unpause
from capabilities.secrets.services import secret_put
from governor.gateway import calls
from governor.gateway.builtins.work import create_task
from governor.gateway.judging import Request
from governor.gateway.sessions import Sessions
from governor.learning.models import Observation
from governor.runs import delegation
from governor.runs.checks.judging import give_up_on_unclaimed, request_judgement
from governor.runs.models import Run, Source
from governor.runs.planning.plans import Task
from governor.runs.queue import child_claim
from governor.triggers.models import Firing, Schedule
from governor.triggers.schedules import fire_due_schedules
from tests.support.cast import launch, make_profile
from tests.support.runners import Bearer, Claimant

WORK = {"project": "default", "prompt": "Tidy up"}
PAUSED = "The workspace is paused: A key leaked."


def pause(actor):
    workspace_pause(actor, reason="A key leaked.")


def status(run):
    return Run.objects.get(pk=run.pk).status


def test_it_keeps_who_paused_and_why(owner, api):
    secret_put(owner, "KEY", "made-up-value-of-a-key")
    assert api.post("/workspace/pause", {"reason": "x" * 301}).status_code == 422
    first = api.post("/workspace/pause").json()
    assert (first["paused"], first["paused_by"]) == (True, "owner@example.com")
    api.post("/workspace/pause", {"reason": "Leaked:\nmade-up-value-of-a-key"})
    again = api.post("/workspace/pause", {}).json()
    assert again["paused_at"] == first["paused_at"]
    assert again["pause_reason"].startswith("Leaked: ")
    assert "made-up" not in again["pause_reason"]
    for _ in range(2):
        assert api.post("/workspace/unpause").json()["paused"] is False
    events = owner.workspace.audit_events.filter(action__endswith="paused").order_by("id")
    assert [event.action for event in events] == [*["workspace.paused"] * 2, "workspace.unpaused"]


def test_no_route_launches_and_each_works_again_afterwards(owner, outsider, api, profile):
    api.post("/schedules", WORK | {"name": "tidy", "cron": "0 9 * * *"})
    api.post("/profiles/helper/cases", WORK | {"name": "A", "checks": {"answer_contains": ["a"]}})
    item = api.post("/backlog", {"project": "default", "title": "Tidy up"}).json()
    made = api.post("/automations", WORK | {"name": "ci"}).json()
    signature = hmac.new(made["secret"].encode(), b"{}", "sha256").hexdigest()
    headers = {"X-Hub-Signature-256": f"sha256={signature}", "X-GitHub-Delivery": "1"}

    def try_each():
        yield api.post("/runs", WORK)
        yield api.post("/runs", WORK | {"queue": True})
        yield api.post("/runs", {"project": "default", "local": True, "interactive": True})
        yield api.post("/schedules/tidy/run")
        yield api.post(f"/backlog/{item['id']}/dispatch", {})
        yield api.post("/profiles/helper/audits")
        yield Client().post(made["automation"]["url"], b"{}", "application/json", headers=headers)

    pause(owner)
    assert {(reply.status_code, reply.json()["detail"]) for reply in try_each()} == {(409, PAUSED)}
    assert not Run.objects.exists()
    assert launch(outsider).token
    workspace_unpause(owner)
    assert {reply.status_code for reply in try_each()} == {201}


def test_headless_runs_stop_and_the_rest_wait(owner, api, profile):
    runner = Claimant(owner)
    claimed, queued = (launch(owner, profile, task=Task("Go"), queue=True).run for _ in range(2))
    runner.claim()
    local = launch(owner, profile, task=Task("Go"), source=Source.LOCAL).run
    by_api = launch(owner, profile, task=Task("Go")).run
    attended = launch(owner, profile, task=Task(interactive=True), source=Source.LOCAL).run
    pause(owner)
    assert runner.claim() is None
    assert [status(run) for run in (claimed, local, queued, by_api, attended)] == [
        *["cancelled", "cancelled", "queued", "running", "running"]
    ]
    beats = [api.post(f"/runs/{run.pk}/heartbeat", {}).json() for run in (by_api, attended)]
    assert [beat["status"] for beat in beats] == ["cancelled", "running"]
    assert {run.status_reason for run in Run.objects.filter(status="cancelled")} == {PAUSED}
    assert not Observation.objects.exists()
    workspace_unpause(owner)
    assert runner.claim()["id"] == queued.pk


def test_a_run_with_a_person_keeps_its_token_but_starts_no_work(owner):
    grants = {"capability_allowlist": ["supacloud.full"], "can_delegate": True}
    lead = make_profile(owner, "Lead", **grants)
    launched = launch(owner, lead, task=Task(interactive=True), source=Source.LOCAL)
    sessions, request = Sessions(), delegation.Request("a", "explorer", "Look.")
    session = sessions.for_token(launched.token)

    def call():
        return calls.admit(
            calls.judge(sessions.for_token(launched.token), Request("task.list", {}))
        )

    delegation.batch_start(owner, launched.run, [request], [])
    pause(owner)
    with pytest.raises(calls.CallRefused, match=r"A key leaked\. Stop working"):
        call()
    with pytest.raises(Paused):  # It was admitted just before the pause.
        create_task(session, "More.")
    with pytest.raises(Paused):
        delegation.batch_start(owner, launched.run, [request], [])
    assert child_claim(launched.run, None) is None
    workspace_unpause(owner)
    assert call().event_id
    assert child_claim(launched.run, None)


def test_a_schedule_that_fell_due_fires_once_afterwards(owner, api):
    api.post("/schedules", WORK | {"name": "tidy", "cron": "0 9 * * *"})
    pause(owner)
    Schedule.objects.update(next_firing_at=timezone.now() - timedelta(days=3))
    fire_due_schedules()
    assert not Firing.objects.exists()
    workspace_unpause(owner)
    for _ in range(2):
        fire_due_schedules()
    assert Firing.objects.get().run.status == "queued"


def test_a_judge_waits_out_a_pause(owner):
    subject = launch(owner, task=Task(interactive=True)).run
    pause(owner)
    judge = request_judgement(subject, "Score it.", [], "golden_rubric").judge
    with time_machine.travel(timezone.now() + timedelta(hours=2)):
        give_up_on_unclaimed()
        workspace_unpause(owner)
        give_up_on_unclaimed()
    assert status(judge) == "queued"


def test_a_judge_that_was_at_work_starts_again_after_a_pause(owner):
    runner, subject = Claimant(owner), launch(owner, task=Task(interactive=True)).run
    judge = request_judgement(subject, "Score it.", [], "golden_rubric").judge
    for _ in range(judge.plan["retry"]["attempts"]):
        claim = runner.claim()
        pause(owner)
        assert status(judge) == "queued"
        assert Bearer(claim["claim_token"]).post(f"/runs/{judge.pk}/heartbeat").status_code == 401
        workspace_unpause(owner)
    assert runner.claim()["id"] == judge.pk
