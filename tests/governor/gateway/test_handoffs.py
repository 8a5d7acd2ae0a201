from datetime import timedelta

import pytest
from django.utils import timezone

from agentsettings.common.errors import Forbidden
from governor.runs import handoffs
from governor.runs.models import Run
from profiles.overlays.services import overlay_update
from profiles.services.editing import profile_update
from tests.support.api import Api
from tests.support.cast import launch, make_profile
from tests.support.runners import Bearer, Claimant

GIVER = {
    "capability_allowlist": ["agent.list", "agent.handoff"],
    "can_hand_off": True,
    "native_tools": ["read"],
}


@pytest.fixture
def editor(owner):
    return make_profile(owner, "Editor", allow_as_handoff_target=True, subagent_only=True)


def finish(api, run, status="succeeded"):
    assert api.post(f"/runs/{run.pk}/finish", {"status": status}).status_code == 200


def test_the_target_carries_on_once_the_run_has_succeeded(connect, owner, member, editor):
    make_profile(owner, "Picky", allow_as_handoff_target=True, allowed_callers=["planner"])
    agent, runner = connect(**GIVER), Claimant(owner)
    assert agent.result("agent.list") == {
        "agents": [],
        "handoff_targets": [{"profile": "editor", "description": ""}],
    }
    for slug, why in {"picky": "callers", "explorer": "not a hand-off", "x": "no such"}.items():
        assert why in agent.refusal("agent.handoff", profile=slug, message="Go.")
    queued = agent.result("agent.handoff", profile="editor", message="Trim the draft.")
    assert "already" in agent.refusal("agent.handoff", profile="editor", message="Again.")
    first, second = Run.objects.order_by("pk")
    assert (second.pk, second.profile, second.thread) == (queued["run_id"], editor, first.pk)
    assert runner.claim() is None
    finish(Api(member), first)
    claim = runner.claim()
    assert (claim["id"], second.prompt) == (second.pk, "Trim the draft.")


def test_it_is_off_by_default(connect, editor):
    agent = connect(capability_allowlist=["supacloud.full"], can_delegate=True)
    assert "handoff_targets" not in agent.result("agent.list")
    assert "needs Can hand off" in agent.refusal("agent.handoff", profile="editor", message="Go.")


@pytest.mark.parametrize(("status", "then"), [("failed", "cancelled"), ("succeeded", "queued")])
def test_a_failure_calls_it_off_and_a_review_holds_it(owner, api, editor, status, then):
    run = launch(owner, make_profile(owner, "Giver", **GIVER, require_review=True)).run
    successor = handoffs.hand_off(owner, run, "editor", "Go.")
    finish(api, run, status)
    assert Claimant(owner).claim() is None
    assert Run.objects.get(pk=successor.pk).status == then


@pytest.mark.parametrize(("days", "then"), [(6, "queued"), (8, "cancelled")])
def test_it_waits_a_week_for_a_runner(owner, api, editor, days, then):
    run = launch(owner, make_profile(owner, "Giver", **GIVER)).run
    successor = handoffs.hand_off(owner, run, "editor", "Go.")
    finish(api, run)
    Run.objects.filter(pk=run.pk).update(ended_at=timezone.now() - timedelta(days=days))
    handoffs.call_off_stale()
    assert Run.objects.get(pk=successor.pk).status == then


def test_a_later_profile_cannot_lengthen_the_chain(owner, api):
    make_profile(owner, "Loop", **GIVER, allow_as_handoff_target=True, max_handoff_depth=32)
    giver = make_profile(owner, "Giver", **GIVER, max_handoff_depth=2)
    overlay_update(owner, giver, None, {"native_tools": []})
    run, runner = launch(owner, giver).run, Claimant(owner)
    for _ in range(2):
        successor = handoffs.hand_off(owner, run, "loop", "Go.")
        finish(api, run)
        api, run = Bearer(runner.claim()["claim_token"]), Run.objects.get(pk=successor.pk)
    assert [limit["values"] for limit in run.plan["limits"]] == [{"native_tools": []}]
    with pytest.raises(Forbidden, match="2 of 2 hand-offs"):
        handoffs.hand_off(owner, run, "loop", "Go.")


@pytest.mark.parametrize("source", ["delegation", "session", "workflow", "client"])
def test_some_runs_must_keep_their_thread(owner, editor, source):
    run = launch(owner, make_profile(owner, "Giver", **GIVER)).run
    run.source = source
    assert handoffs.targets_of(run) == []
    with pytest.raises(Forbidden, match=r"cannot hand off\. "):
        handoffs.hand_off(owner, run, "editor", "Go.")


def test_only_a_runner_can_pass_on_edits(owner, editor):
    giver = make_profile(owner, "Giver", **GIVER | {"native_tools": ["edit"]})
    for source in ("local", "api"):
        with pytest.raises(Forbidden, match="no runner can carry on"):
            handoffs.hand_off(owner, launch(owner, giver, source=source).run, "editor", "Go.")
    run = launch(owner, giver, queue=True).run
    assert Claimant(owner).claim()["id"] == run.pk
    assert handoffs.hand_off(owner, run, "editor", "Go.").status == "queued"


@pytest.mark.parametrize("change", [{"allow_as_handoff_target": False}, {"allowed_callers": ["x"]}])
def test_the_target_must_still_allow_it_when_its_turn_comes(owner, api, change):
    target = make_profile(owner, "Target", allow_as_handoff_target=True)
    run = launch(owner, make_profile(owner, "Giver", **GIVER)).run
    successor = handoffs.hand_off(owner, run, "target", "Go.")
    finish(api, run)
    profile_update(owner, target, change)
    assert Claimant(owner).claim() is None
    successor.refresh_from_db()
    assert (successor.status, "no longer" in successor.status_reason) == ("failed", True)


def test_a_task_or_schedule_gains_neither_hand_offs_nor_dice(connect, owner):
    grants = ["task.create", "schedule.create", "agent.handoff"]
    shared = {"capability_allowlist": grants, "autonomy_level": "autonomous"}
    make_profile(owner, "Giver", **shared, can_hand_off=True)
    make_profile(owner, "Gambler", **shared | {"capability_allowlist": ["dice.roll"]})
    agent = connect(**shared)
    for profile, gain in {"giver": "agent.handoff", "gambler": "dice.roll"}.items():
        task = {"prompt": "Go.", "profile": profile}
        assert gain in agent.refusal("task.create", **task)
        assert gain in agent.refusal("schedule.create", name="daily", cron="0 9 * * *", **task)
