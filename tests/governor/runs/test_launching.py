import pytest

from agentsettings.workspaces.services.workspaces import project_update
from governor.protocol.outcomes import Outcome
from governor.protocol.plan import Plan
from governor.runs.models import Run
from governor.runs.reports import run_finish
from profiles.services.editing import Attachments, profile_update
from profiles.services.lifecycle import profile_promote
from tests.support.api import Api
from tests.support.cast import launch, make_profile
from tests.support.races import race, winners


def start(api, **body):
    return api.post("/runs", {"project": "default", **body})


def plan(api, **body):
    return start(api, **body).json()["plan"]


def test_the_task_beats_the_profile_which_beats_the_default(owner, api):
    make_profile(owner, default_agent="codex", reasoning_effort="low", max_turns=9)
    keys = ["agent", "effort", "max_turns"]
    for body, values, origin in [
        ({}, ["claude", None, 500], "runner default"),
        ({"profile": "helper"}, ["codex", "low", 9], "profile"),
        (
            {"profile": "helper", "agent": "qwen", "effort": "max", "max_turns": 900},
            ["qwen", "max", 900],
            "task",
        ),
    ]:
        resolved = plan(api, **body)
        assert [resolved[key] for key in keys] == values
        assert {resolved["origins"][key] for key in keys} == {origin}


def test_a_fixed_model_always_wins(owner, api):
    make_profile(owner, model_policy="fixed", fixed_model="claude-opus-5-5")
    resolved = plan(api, profile="helper", model="claude-haiku-5-5")
    assert resolved["model"] == "claude-opus-5-5"
    assert "claude-haiku-5-5 was ignored" in resolved["warnings"][0]
    assert start(api, profile="helper", agent="codex").status_code == 422


def test_grants_fall_through_to_the_default_and_then_the_floor(owner, api, profile):
    def granted(**body):
        return {"task.list", "task.create", "project.create"} & set(plan(api, **body)["tools"])

    assert granted() == granted(profile="helper") == {"task.list"}
    profile_promote(owner, make_profile(owner, "Wide", capability_allowlist=["task.create"]))
    assert granted() == granted(profile="helper") == {"task.create"}
    profile_update(owner, profile, {"capability_allowlist": ["project.create"]})
    assert granted(profile="helper") == {"project.create"}


def test_autonomy_resolves_profile_then_project_then_workspace(owner, api, profile):
    def autonomy():
        resolved = plan(api, profile="helper")
        return resolved["autonomy"], resolved["origins"]["autonomy"]

    assert autonomy() == ("trusted", "workspace")
    project_update(owner, "default", autonomy_level="observe")
    assert autonomy() == ("observe", "project")
    profile_update(owner, profile, {"autonomy_level": "trusted"})
    assert autonomy() == ("trusted", "profile")


@pytest.mark.parametrize("slug", ["off", "missing", "theirs", ""])
def test_an_unavailable_pin_never_falls_back(owner, outsider, api, profile, slug):
    profile_promote(owner, profile)
    make_profile(owner, "Off", enabled=False)
    make_profile(outsider, "Theirs")
    response = start(api, profile=slug)
    assert response.status_code == 403
    assert response.json()["detail"] == "Pinned agent profile is unavailable or disabled"


def test_only_chosen_people_run_a_restricted_profile(owner, member, api, profile):
    chosen = Attachments(chosen_people=[member.user.pk])
    profile_promote(
        owner, profile_update(owner, profile, {"runnable_by": "chosen"}, attachments=chosen)
    )
    assert start(Api(member), profile="helper").status_code == 201
    assert start(api, profile="helper").status_code == start(api).status_code == 403


def test_a_member_sees_and_ends_only_their_own_runs(owner, member, api):
    theirs, mine, as_member = launch(owner).run, launch(member).run, Api(member)
    assert [run["id"] for run in as_member.get("/runs").json()["items"]] == [mine.pk]
    assert as_member.post(f"/runs/{theirs.pk}/cancel").status_code == 404
    assert api.post(f"/runs/{mine.pk}/finish", {"status": "succeeded"}).status_code == 403
    assert api.post(f"/runs/{mine.pk}/cancel").json()["status"] == "cancelled"


@pytest.mark.parametrize(
    ("model", "figures", "cost", "basis"),
    [
        ("in-house", {"cost_usd": 0.25}, 0.25, "reported"),
        (
            "claude-haiku-4-5",
            {"input_tokens": 2_000_000, "output_tokens": 100_000},
            2.5,
            "estimated",
        ),
        ("in-house", {"input_tokens": 2_000_000}, None, "unpriced"),
    ],
)
def test_cost_is_reported_estimated_or_unpriced(api, model, figures, cost, basis):
    run = start(api, model=model).json()
    ended = api.post(f"/runs/{run['id']}/finish", {"status": "succeeded", **figures}).json()
    assert (ended["cost_usd"], ended["cost_basis"]) == (cost, basis)


@pytest.mark.parametrize("figures", [{"cost_usd": -1}, {"cost_usd": "NaN"}, {"input_tokens": 1.5}])
def test_figures_must_be_finite_and_not_negative(owner, api, figures):
    body = {"status": "succeeded", **figures}
    assert api.post(f"/runs/{launch(owner).run.pk}/finish", body).status_code == 422


def test_a_run_finishes_once(transactional_db, owner):
    run = launch(owner).run
    results = race(*[lambda: run_finish(run, "owner", Outcome("succeeded"))] * 5)
    assert len(winners(results)) == 1


@pytest.mark.parametrize(
    "step",
    [
        "governor.learning.evidence.learn_from",
        "governor.learning.skill_proposals.propose_skill",
        "governor.triggers.schedules.announce_if_scheduled",
        "governor.triggers.automations.announce_if_delivered",
    ],
)
def test_a_fault_in_learning_or_notifying_leaves_the_run_finished(
    api, owner, monkeypatch, caplog, step
):
    def faulty(run):
        Run.objects.update(answer="Half-written")
        Run.objects.create()  # Breaks a constraint, which on PostgreSQL spoils the transaction.

    monkeypatch.setattr(step, faulty)
    run = launch(owner).run
    api.post(f"/runs/{run.pk}/finish", {"status": "succeeded", "answer": "Done"})
    run.refresh_from_db()
    assert (run.status, run.answer) == ("succeeded", "Done")
    assert f"After run {run.pk}, faulty failed" in caplog.text


def test_a_stored_plan_has_the_keys_that_its_type_declares(owner):
    plan = launch(owner).run.plan
    optional = {"personal_prompt", "tool_tokens", "locks", "may_search_unseen"}
    assert plan.keys() == Plan.__required_keys__ | optional
