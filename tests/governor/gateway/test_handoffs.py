import pytest

from agentsettings.common.errors import Forbidden
from governor.runs import handoffs
from governor.runs.models import Run
from tests.support.api import Api
from tests.support.cast import launch, make_profile
from tests.support.runners import Bearer, Claimant

GIVER = {"capability_allowlist": ["agent.list", "agent.handoff"], "can_hand_off": True}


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


def test_a_later_profile_cannot_lengthen_the_chain(owner, api):
    make_profile(owner, "Loop", **GIVER, allow_as_handoff_target=True, max_handoff_depth=32)
    run, runner = (
        launch(owner, make_profile(owner, "Giver", **GIVER, max_handoff_depth=2)).run,
        Claimant(owner),
    )
    for _ in range(2):
        successor = handoffs.hand_off(owner, run, "loop", "Go.")
        finish(api, run)
        api, run = Bearer(runner.claim()["claim_token"]), Run.objects.get(pk=successor.pk)
    with pytest.raises(Forbidden, match="2 of 2 hand-offs"):
        handoffs.hand_off(owner, run, "loop", "Go.")


@pytest.mark.parametrize("source", ["delegation", "session", "workflow", "local"])
def test_some_runs_must_keep_their_thread(owner, editor, source):
    run = launch(owner, make_profile(owner, "Giver", **GIVER)).run
    run.source = source
    with pytest.raises(Forbidden, match=r"cannot hand off\. "):
        handoffs.hand_off(owner, run, "editor", "Go.")
