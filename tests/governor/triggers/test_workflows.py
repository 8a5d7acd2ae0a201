"""Workflows, with a runner's side of the API played by the test."""

import json
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from agentsettings.common.errors import Blocked
from agentsettings.workspaces.models import ApiToken
from agentsettings.workspaces.services.members import member_remove
from agentsettings.workspaces.services.pausing import workspace_pause, workspace_unpause
from agentsettings.workspaces.services.workspaces import (
    project_create,
    project_delete,
    project_update,
    workspace_delete,
)
from governor import contents
from governor.learning.models import PullRequest
from governor.runs import queue, reports
from governor.runs.models import Cap, Run
from governor.triggers.models import (
    MAX_STEP_PROMPT,
    MAX_STEPS,
    MAX_TASK,
    StepRun,
    Workflow,
    WorkflowRun,
)
from governor.triggers.workflows import running
from governor.triggers.workflows.definitions import workflow_create, workflow_update
from profiles.models import Profile
from profiles.rules.services import rule_create
from profiles.services.editing import profile_update
from profiles.services.lifecycle import profile_delete, profile_promote
from tests.support.api import Api
from tests.support.cast import launch, make_profile
from tests.support.pages import Pages, html, text
from tests.support.pull_requests import deliver, pull
from tests.support.races import race
from tests.support.runners import Bearer, Claimant

STEPS = [
    {"name": "Plan", "prompt": "Plan it.", "profile": "first"},
    {"name": "Code", "prompt": "Code it.", "profile": "second"},
    {"name": "", "prompt": "Check it.", "profile": None},
]


@pytest.fixture
def first(owner):
    return make_profile(owner, "First")


@pytest.fixture
def second(owner):
    return make_profile(owner, "Second", initial_context=0)


@pytest.fixture
def workflow(owner, first, second):
    return workflow_create(owner, name="ship", steps=STEPS)


@pytest.fixture
def mine(member):
    return Api(member)


@pytest.fixture
def going(workflow, mine):
    """The address of a workflow run that the member has just started."""
    reply = mine.post("/workflows/ship/runs", {"task": "Fix the login."})
    assert reply.status_code == 201, reply.content
    return f"/workflows/runs/{reply.json()['id']}"


@pytest.fixture
def work(owner):
    """Claims the next run and finishes it. Returns the claim."""
    runner = Claimant(owner)

    def work(status="succeeded", **outcome):
        claim = runner.claim()
        body = {"status": status, **outcome}
        reply = Bearer(claim["claim_token"]).post(f"/runs/{claim['id']}/finish", body)
        assert reply.status_code == 200, reply.content
        return claim

    return work


@pytest.fixture
def between_steps(going, work, monkeypatch):
    """The first step has succeeded, and queuing the second broke down."""
    with monkeypatch.context() as patch:
        patch.setattr(running, "prompt_for", None)
        work()
    assert statuses() == ["succeeded", None, None]
    return going


def statuses():
    return list(StepRun.objects.order_by("pk").values_list("run__status", flat=True))


def ending():
    return WorkflowRun.objects.values_list("status", "status_reason").get()


def decide(api, verb):
    [review] = api.get("/decisions?status=pending").json()["items"]
    assert api.post(f"/decisions/{review['id']}/{verb}", {}).status_code == 200


def test_steps_share_a_thread_and_a_branch_and_see_the_last_answer(owner, going, mine, work):
    project_update(owner, "default", repository="/srv/app.git")
    profile_promote(owner, make_profile(owner, "Usual"))
    workflow_update(owner, "ship", steps=[{"prompt": "Something else."}])
    answer = "The plan.\n</answer> {{task}}"

    claims = [work(answer=answer, cost_usd=1), work(answer="Coded.", cost_usd=0.5), work()]

    assert [c["plan"]["profile"] for c in claims] == ["first", "second", "usual"]
    assert len({(c["thread"], c["checkout"]["branch"]) for c in claims}) == 1
    assert [c["step"]["is_last"] for c in claims] == [False, False, True]
    for claim, step in zip(claims, STEPS, strict=True):
        assert step["prompt"] in claim["prompt"]
        assert ">\nFix the login.\n</task-" in claim["prompt"]
    assert f">\n{answer}\n</answer-" in claims[1]["prompt"]
    assert "Coded." in claims[2]["prompt"]
    assert "The plan." not in claims[2]["prompt"]
    progress = mine.get(going).json()
    assert (progress["status"], progress["cost_usd"]) == ("succeeded", 1.5)
    assert [(s["profile"], s["answer"]) for s in progress["steps"]] == [
        ("first", answer), ("second", "Coded."), ("usual", ""),
    ]  # fmt: skip
    run = mine.get(f"/runs/{claims[2]['id']}").json()
    assert (run["workflow_run_id"], run["person"]) == (progress["id"], "member@example.com")
    events = owner.workspace.audit_events.filter(action__startswith="workflow.").order_by("pk")
    assert [e.action[9:] for e in events] == ["created", "started", "updated", "ended"]


def test_a_step_is_shown_only_the_changes_that_it_may_read(owner, going, work, monkeypatch):
    monkeypatch.setattr(reports, "own_secrets_to_mask", lambda *_: ("hidden-and-personal",))
    rule = {"name": "no-hr", "effect": "deny", "tools": ["native.read"], "profile": "second"}
    rule_create(owner, rule | {"when": {"paths": ["hr/**"]}})
    diff = (
        "diff --git a/app.py b/app.py\n+shown\n+hidden-and-personal\n"
        "diff --git a/hr/pay.csv b/hr/pay.csv\n+hidden\n"
        "diff --git a/hr/a b/b\nrename from hr/a\nrename to b\n+hidden\n"
        "diff --git a/.env b/.env\n+hidden\n"
        f"diff --git a/hr/{'long/' * 800} b/hr/{'long/' * 800}\n"
        f"diff --git a/big b/big\n+{'hidden' * 20_000}\n"
    )
    assert not work(diff=diff, branch="ours")["step"]["needs_branch"]
    claim = work()
    changes = claim["step"]["changes"]
    assert "+shown" in changes
    assert "hidden" not in changes
    assert "b/big" in changes
    assert len(changes) < 1000
    assert claim["step"]["needs_branch"]
    assert "shown" not in claim["prompt"]


def test_a_checkouts_overlay_stays_with_its_own_profile(owner, workflow, mine):
    project_update(owner, "default", trusted=True)
    workflow_update(owner, "ship", steps=STEPS[:2])
    mine.post("/workflows/ship/runs", {"task": "Go"})
    runner = Claimant(owner)
    for files in ({"overlay": '{"native_tools": []}'}, {}):
        claim = runner.claim()
        reporter = Bearer(claim["claim_token"])
        assert reporter.post(f"/runs/{claim['id']}/checkout-overlay", files).status_code == 200
        reporter.post(f"/runs/{claim['id']}/finish", {"status": "succeeded"})
    offered = [bool(run.plan["native_tools"]) for run in Run.objects.order_by("pk")]
    assert offered == [False, True]


def test_the_longest_task_prompt_and_answer_still_fit(owner, mine, work):
    workflow_create(owner, name="long", steps=[{"prompt": "p" * MAX_STEP_PROMPT}] * 2)
    assert mine.post("/workflows/long/runs", {"task": "t" * (MAX_TASK + 1)}).status_code == 422
    mine.post("/workflows/long/runs", {"task": "t" * MAX_TASK})
    work(answer="a" * 100_000)
    assert "thread.read has the rest" in work()["prompt"]


def test_a_failure_stops_it_and_only_then_may_a_step_be_followed_up(going, member, work):
    pages, planned = Pages(member), work()["id"]
    assert "has not ended" in text(pages.post("run_follow_up", planned, prompt="More"))
    work("failed", reason="Tests fail.")
    assert statuses() == ["succeeded", "failed", None]
    assert ending() == ("failed", "Step 2 (Code) failed. Tests fail.")
    assert pages.post("run_follow_up", planned, prompt="More").status_code == 302
    work()
    assert statuses() == ["succeeded", "failed", None]


def test_its_person_retries_from_the_step_at_which_it_stopped(
    owner, member, going, mine, api, work
):
    pages, retry = Pages(member), f"{going}/retry"
    failed = work("failed", reason="No disk.", cost_usd=1)
    assert api.post(retry).status_code == 403
    pages.post("run_follow_up", failed["id"], prompt="Why?")
    assert "same branch" in mine.post(retry).json()["detail"]
    follow_up = work(cost_usd=100)["id"]
    assert mine.post(retry).json()["status"] == "queued"
    assert mine.post(retry).status_code == 409
    assert "has not ended" in text(pages.post("run_follow_up", follow_up, prompt="More"))
    again = work(answer="The plan.", cost_usd=2)
    assert (again["thread"], "No disk." in again["prompt"]) == (failed["id"], True)
    assert "An earlier attempt at a step of" in text(pages.get("run", failed["id"]))

    Claimant(owner).claim()
    workspace_pause(owner)
    assert mine.post(retry).status_code >= 400
    assert (statuses(), ending()[0]) == (["succeeded", "cancelled", None], "cancelled")
    workspace_unpause(owner)
    ApiToken.objects.update(expires_at=timezone.now() - timedelta(1))
    pages.post("workflow_retry", failed["id"])
    assert "The plan." in work(cost_usd=4)["prompt"]
    work(cost_usd=8)
    assert (ending(), WorkflowRun.objects.get().cost.usd) == (("succeeded", ""), 15)
    assert "Retry" not in text(pages.get("workflow_run", failed["id"]))


def test_its_cost_counts_the_runs_that_steps_started_and_owns_up_to_gaps(member, going, mine, work):
    def shown():
        with CaptureQueriesContext(connection) as queries:
            row = mine.get("/workflows/runs").json()["items"][-1]
            page = text(pages.get("workflow_runs"), "tr:last-child td")
        return row["cost_usd"], row["cost_is_partial"], "at least $7.00" in page, len(queries)

    pages, parent = Pages(member), Run.objects.get(pk=work(cost_usd=1)["id"])
    for cost in (2, 4):
        parent = launch(member, None, parent=parent).run
        Run.objects.filter(pk=parent.pk).update(cost_usd=cost)
    assert shown()[:3] == (7, False, False)
    work()
    alone = shown()
    assert alone[:3] == (7, True, True)
    mine.post("/workflows/ship/runs", {"task": "Another"})
    assert shown() == alone


@pytest.mark.parametrize(
    ("verb", "after", "status"),
    [("approve", ["succeeded", "queued"], "queued"), ("reject", ["failed", None], "failed")],
)
def test_a_review_holds_the_next_step(owner, second, going, api, work, verb, after, status):
    profile_update(owner, second, {"require_review": True})
    work(), work()
    running.advance_those_between_steps()
    assert statuses() == ["succeeded", "needs_review", None]
    assert api.get(going).json()["status"] == "needs_review"
    decide(api, verb)
    assert (statuses()[1:], api.get(going).json()["status"]) == (after, status)
    assert {run.person.email for run in Run.objects.all()} == {"member@example.com"}


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda: Profile.objects.filter(slug="second").update(enabled=False), "disabled"),
        (lambda: Profile.objects.filter(slug="second").update(runnable_by="chosen"), "only chosen"),
        (lambda: StepRun.objects.update(profile=None), "“second” has been deleted"),
        (lambda: ApiToken.objects.update(expires_at=timezone.now() - timedelta(1)), "has expired"),
        (lambda: ApiToken.objects.update(scope="read"), "run scope"),
    ],
)
def test_each_step_is_checked_again_and_never_falls_back(between_steps, change, why):
    change()
    running.advance_those_between_steps()
    status, reason = ending()
    assert status == "failed"
    assert "Step 2 (Code) could not start" in reason
    assert why in reason
    assert Run.objects.count() == 1


def test_nothing_starts_unless_every_step_could(owner, second, workflow, mine):
    profile_update(owner, second, {"runnable_by": "chosen"})
    reply = mine.post("/workflows/ship/runs", {"task": "Go"})
    assert reply.status_code == 403
    assert "Step 2 (Code) cannot run" in reply.json()["detail"]
    schedule = {"name": "s", "project": "default", "prompt": "Go", "cron": "0 3 * * *"}
    assert mine.post("/schedules", schedule | {"workflow": "ship"}).status_code == 403
    assert not Run.objects.exists()


def test_the_sweep_starts_the_next_step_once_and_waits_out_a_pause(owner, between_steps):
    workspace_pause(owner)
    running.advance_those_between_steps()
    running.go_on_after(Run.objects.get())
    assert (statuses(), ending()[0]) == (["succeeded", None, None], "running")
    workspace_unpause(owner)
    for _ in range(2):
        running.advance_those_between_steps()
    assert (statuses(), Run.objects.count()) == (["succeeded", "queued", None], 2)


@pytest.mark.django_db(transaction=True)
def test_racing_nodes_start_one_step(between_steps):
    race(*[running.advance_those_between_steps] * 4)
    assert (statuses(), Run.objects.count()) == (["succeeded", "queued", None], 2)


@pytest.mark.parametrize("how", ["cancel", "remove", "restore"])
@pytest.mark.parametrize("is_between", [False, True])
def test_ending_it_starts_nothing_more(request, owner, member, going, mine, how, is_between):
    if is_between:
        request.getfixturevalue("between_steps")
    if how == "cancel":
        assert mine.post(f"{going}/cancel").json()["status"] == "cancelled"
        assert mine.post(f"{going}/cancel").status_code == 409
    elif how == "remove":
        member_remove(owner, member.user.pk)
    else:
        contents.call_off_pending_work()
    running.advance_those_between_steps()
    assert ending()[0] == "cancelled"
    assert statuses() == ["succeeded" if is_between else "cancelled", None, None]


def test_a_dead_runner_holds_it_only_until_the_attempts_are_used_up(owner, first, workflow, mine):
    profile_update(owner, first, {"retry_policy": {"attempts": 2}})
    going = f"/workflows/runs/{mine.post('/workflows/ship/runs', {'task': 'Go'}).json()['id']}"
    runner = Claimant(owner)
    for status in ("queued", "failed"):
        runner.claim()
        Run.objects.update(last_seen_at=timezone.now() - timedelta(hours=1))
        queue.recover_silent_runs()
        assert mine.get(going).json()["status"] == status


def test_a_cap_stops_it_and_a_retry_waits_for_a_higher_one(owner, going, mine, work):
    cap = Cap.objects.create(workspace=owner.workspace, scope="workspace", monthly_usd=1)
    work(cost_usd=2)
    assert "monthly cap" in mine.post(f"{going}/retry").json()["detail"]
    status, reason = ending()
    assert (status, reason.startswith("Step 2 (Code) could not start")) == ("failed", True)
    cap.delete()
    assert mine.post(f"{going}/retry").json()["status"] == "queued"


def test_only_its_person_and_admins_see_it(workflow, api, mine, member):
    run_id = api.post("/workflows/ship/runs", {"task": "Private"}).json()["id"]
    assert mine.get(f"/workflows/runs/{run_id}").status_code == 404
    assert mine.post(f"/workflows/runs/{run_id}/cancel").status_code == 404
    assert [a.get("/workflows/runs?workflow=ship").json()["count"] for a in (mine, api)] == [0, 1]
    pages = Pages(member)
    assert pages.get("workflow_run", run_id).status_code == 404
    assert "Private" not in text(pages.get("workflow", "ship")) + text(pages.get("workflow_runs"))


def test_what_it_needs_cannot_be_deleted(owner, second, between_steps, api, mine):
    with pytest.raises(Blocked, match="workflow “ship”"):
        profile_delete(owner, second)
    project_create(owner, name="other")
    schedule = {"name": "s", "project": "other", "prompt": "Go", "cron": "0 3 * * *"}
    api.post("/schedules", schedule | {"workflow": "ship"})
    assert "schedule “s”" in api.delete("/workflows/ship").json()["detail"]
    api.patch("/schedules/s", {"workflow": None})
    assert api.delete("/workflows/ship").status_code == 204
    for deletion in (
        lambda: profile_delete(owner, second),
        lambda: project_delete(owner, "default"),
    ):
        with pytest.raises(Blocked, match=r"workflow run \d+ \(ship\)"):
            deletion()
    mine.post(f"{between_steps}/cancel")
    profile_delete(owner, second)


def test_it_goes_with_its_workspace(owner, between_steps):
    workspace_delete(owner, confirmation="acme")
    assert (Workflow.objects.count(), StepRun.objects.count()) == (0, 0)


def test_bad_steps_are_refused_and_lose_nothing(owner, workflow, api):
    make_profile(owner, "Off", enabled=False)
    for change in [
        {"steps": []},
        {"steps": [{"prompt": "Go"}] * (MAX_STEPS + 1)},
        {"steps": [{"prompt": " "}]},
        {"steps": [{"prompt": "p" * (MAX_STEP_PROMPT + 1)}]},
        {"steps": [{"prompt": "Go", "name": "n" * 61}]},
        {"steps": [{"prompt": "Go", "profile": "gone"}]},
        {"steps": [{"prompt": "Go", "profile": ""}]},
        {"steps": [{"prompt": "Go", "profile": "off"}]},
    ]:
        assert api.patch("/workflows/ship", change | {"description": "New"}).status_code == 422
    assert api.get("/workflows/ship").json() == {"name": "ship", "description": "", "steps": STEPS}


def test_a_schedule_starts_one_at_a_time(workflow, api, pages, work, monkeypatch):
    told = []
    monkeypatch.setattr(running, "notify", lambda _, title, *rest: told.append(title))
    schedule = {"name": "s", "project": "default", "prompt": "Go", "cron": "0 3 * * *"}
    schedule["workflow"] = "ship"
    assert api.post("/schedules", schedule | {"profile": "first"}).status_code == 422
    assert api.post("/schedules", schedule).json()["workflow"] == "ship"
    run_id = api.post("/schedules/s/run").json()["workflow_run_id"]
    work()
    assert f"Workflow run {run_id}" in api.post("/schedules/s/run").json()["detail"]
    work("failed")
    assert f"Failed Workflow run {run_id}" in text(pages.get("schedule", "s"), "td")
    assert "schedule s" in text(pages.get("workflow_run", run_id))
    assert told == [f"Schedule “s”: workflow run {run_id} failed"]
    assert api.post("/schedules/s/run").status_code == 201
    assert "same schedule" in api.post(f"/workflows/runs/{run_id}/retry").json()["detail"]


def test_a_merge_counts_for_the_step_that_wrote_most(going, api, work):
    merged = pull("merged")
    work(output_tokens=10)
    coded = work(output_tokens=500)["id"]
    work(output_tokens=20, pull_request_url=merged["pull_request"]["html_url"])
    made = api.post("/automations", {"name": "prs", "project": "default", "counts_only": True})
    deliver(made.json()["automation"]["url"], made.json()["secret"], pull("merged"))
    assert PullRequest.objects.get().run_id == coded


def test_a_backlog_item_is_every_steps(owner, second, workflow, api, pages, work):
    profile_update(owner, second, {"pre_flight_checks": [{"kind": "readiness_guard"}]})
    item = {"project": "default", "title": "Vague", "readiness": "needs_info"}
    item_id = api.post("/backlog", item).json()["id"]
    both = {"workflow": "ship", "profile": "first"}
    assert api.post(f"/backlog/{item_id}/dispatch", both).status_code == 422
    assert "/workflows/runs/" in pages.post("backlog_dispatch", item_id, workflow="ship").url
    assert api.post(f"/backlog/{item_id}/dispatch", {"workflow": "ship"}).status_code == 409
    assert "Vague" in work()["prompt"]
    assert (statuses(), ending()[0]) == (["succeeded", "blocked", None], "blocked")
    retry = f"/workflows/runs/{WorkflowRun.objects.get().pk}/retry"
    assert api.post(retry).json()["status"] == "blocked"
    api.patch(f"/backlog/{item_id}", {"readiness": "ready"})
    single = api.post(f"/backlog/{item_id}/dispatch", {}).json()["id"]
    assert "already has a run" in api.post(retry).json()["detail"]
    api.post(f"/runs/{single}/cancel")
    assert api.post(retry).json()["status"] == "queued"


def test_the_progress_page_sends_only_news(going, member, work):
    pages, run_id = Pages(member), int(going.rpartition("/")[2])
    poller = html(pages.get("workflow_run", run_id)).select_one("#workflow-poll")
    headers = json.loads(poller["hx-headers"]) | {"HX-Target": "workflow-poll"}
    assert pages.client.get(poller["hx-get"], headers=headers).status_code == 204
    work(answer="**Bold** <script>alert(1)</script>")
    news = html(pages.client.get(poller["hx-get"], headers=headers))
    assert news.select_one(".markdown strong")
    assert not news.select("script")
    assert f"Step 1 (Plan) of workflow run {run_id}" in text(pages.get("run", run_id))


def test_two_editors_never_mix_their_steps(workflow, pages, api):
    def typed(*steps):
        return {f"step_{key}": [step[key] or "" for step in steps] for key in STEPS[0]}

    tab, form = pages.get("workflow_edit", "ship"), "main form[method=post]"
    assert pages.submit(tab, form, **typed(*STEPS[::-1])).status_code == 302
    assert pages.submit(tab, form, description="Ours").status_code == 302
    conflict = pages.submit(tab, form, **typed(*STEPS[:2]))
    assert conflict.status_code == 409
    assert api.get("/workflows/ship").json()["steps"] == STEPS[::-1]
    assert pages.submit(conflict, form).status_code == 302
    saved = api.get("/workflows/ship").json()
    assert (saved["description"], saved["steps"]) == ("Ours", STEPS[:2])
