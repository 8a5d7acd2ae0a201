from functools import partial
from itertools import cycle
from random import Random

import pytest
from django.utils import timezone

from agentsettings.common.errors import Conflict, Forbidden
from agentsettings.workspaces.services.workspaces import project_update
from governor.inbox.models import Channel, Decision, Delivery
from governor.learning.evidence import record_outcome
from governor.learning.freezing import freeze_of
from governor.learning.models import Observation, Rollout, Watch
from governor.learning.proposals import proposal_try, propose
from governor.learning.rollouts import assignment, sequential
from governor.learning.rollouts.sequential import Outcome, Sample, Series
from governor.learning.rollouts.services import (
    end_overdue,
    rollout_promote,
    rollout_start,
    rollout_stop,
)
from governor.learning.rollouts.standings import standing_of
from governor.runs.lifecycle.launching import run_bind_checkout
from governor.runs.models import Purpose
from governor.runs.planning.plans import Task
from governor.runs.planning.revisions import with_fallback_model
from governor.runs.planning.sides import PREVIEW, ROLLED_BACK, TRIABLE
from profiles.formats.exporting import export
from profiles.formats.importing import import_files
from profiles.formats.sources import SourceFile
from profiles.models import SETTINGS
from profiles.overlays.checkout import Files
from profiles.overlays.services import overlay_update
from profiles.services.editing import profile_customise, profile_update
from profiles.services.library import (
    model_add,
    model_delete,
    model_update,
    preset_delete,
    preset_put,
)
from profiles.services.lifecycle import profile_delete
from tests.support.api import Api
from tests.support.cast import launch, make_profile
from tests.support.outcomes import feed
from tests.support.pages import Pages

SONNET, OPUS = "claude-sonnet-5-5", "claude-opus-5-5"
PATH = "/profiles/helper/rollout"
NEW, FIXED = {"persona": "New"}, {"model_policy": "fixed", "fixed_model": OPUS}
USUAL = [1, 1, 1, 0]


@pytest.fixture(autouse=True)
def seeded_sides(monkeypatch):
    monkeypatch.setattr(assignment, "random", Random(0))


@pytest.fixture
def profile(owner):
    return make_profile(owner, persona="Old", candidate_models=[SONNET])


@pytest.fixture
def rollout(owner, profile):
    feed(profile, SONNET, USUAL * 5)
    Channel.objects.create(workspace=owner.workspace, name="Ops")
    return rollout_start(owner, profile, NEW, 50)


def on_trial(rollout, outcomes, word_of=None):
    """The present side has as many, and goes on as usual."""
    both = {
        "profile": rollout.profile,
        "version": 1,
        "rollout": rollout,
        "created_at": timezone.now(),
    }
    for success, usual in zip(outcomes, cycle(USUAL)):
        record_outcome(Observation(**both, success=usual))
        record_outcome(Observation(**both, success=success, on_trial=True, word_of=word_of))
    rollout.refresh_from_db()


def run_until_decided(api, new_works):
    while not Rollout.objects.get().verdict:
        started = api.post("/runs", {"project": "default", "profile": "helper"}).json()
        is_new = started["plan"]["rollout"]["side"] == "trial"
        assert started["plan"]["system_prompt"].startswith("New" if is_new else "Old")
        status = "succeeded" if new_works or not is_new else "failed"
        api.post(f"/runs/{started['id']}/finish", {"status": status, "cost_usd": 0.5})
    return api.get(PATH).json()


def test_a_bad_change_goes_back_by_itself_and_leaves_no_mark(owner, api, profile, rollout):
    standing = run_until_decided(api, new_works=False)
    assert (standing["status"], standing["verdict"]) == ("rolled_back", "worse")
    assert standing["trial"]["success"]["value"] == 0
    assert standing["trial"]["runs"] < 12
    assert standing["reason"] in Delivery.objects.get().body
    assert owner.workspace.audit_events.get(action="rollout.rolled_back").actor == "system"

    present = 20 + standing["present"]["runs"]
    assert profile.arms.get().runs == Watch.objects.get().detector.baselines[SONNET].runs == present
    assert "rollout" not in launch(owner, profile).run.plan
    assert api.get("/profiles/helper").json()["version"] == 1


def test_a_good_change_is_promoted_from_the_inbox(api, admin, member, rollout):
    on_trial(rollout, [1] * 19)
    standing = run_until_decided(api, new_works=True)
    assert (standing["status"], standing["verdict"]) == ("running", "better")
    on_trial(rollout, [1])
    approve = f"/decisions/{Decision.objects.get().pk}/approve"
    assert "success in" not in Api(member).get(approve.removesuffix("/approve")).text
    assert Api(member).post(approve).status_code == 403
    assert Api(admin).post(approve).status_code == 200

    saved = api.get("/profiles/helper").json()
    assert (saved["version"], saved["persona"]) == (2, "New")
    assert api.get(PATH).json()["status"] == "promoted"


@pytest.mark.parametrize(("new_works", "verdict"), [(False, "worse"), (True, "equal")])
def test_a_profile_with_no_history(api, profile, new_works, verdict):
    api.post(PATH, {"changes": NEW, "percent": 50})
    standing = run_until_decided(api, new_works)
    assert standing["verdict"] == verdict
    assert standing["trial"]["runs"] < (45 if new_works else 12)
    proposals = [each.payload["summary"] for each in Decision.objects.pending()]
    assert ["could still be up to" in each for each in proposals] == [True] * new_works


def test_a_queued_run_differs_in_no_access_and_loses_a_change_that_goes_back(owner, profile):
    def queued():
        return launch(owner, profile, queue=True, task=Task(model=SONNET, max_turns=7)).run

    usual = queued().plan
    preset_put(owner, "terse", "Be terse.")
    changes = NEW | FIXED | {"base_prompt": "preset", "base_prompt_preset": "terse"}
    changes |= {"instructions_are_template": True, "instructions": "{A}"}
    rollout_start(
        owner, profile, changes | {"fragments": {"A": "a"}, "reasoning_effort": "low"}, 99
    )
    run = queued()
    differing = {key for key, value in run.plan.items() if value != usual.get(key)}
    explanations = {"model_reason", "origins", "warnings", "rollout"}
    assert differing - explanations == {"system_prompt", "base_prompt", "model", "effort"}

    rollout_stop(owner, profile)
    run.refresh_from_db()
    assert run.plan == usual | {"warnings": [*usual["warnings"], ROLLED_BACK]}


def test_starting_and_stopping(api, profile):
    def start(changes, percent=20):
        return api.post(PATH, {"changes": changes, "percent": percent})

    assert api.get(PATH).status_code == 404
    others = {name: None for name in [*SETTINGS, "nonsense"] if name not in TRIABLE}
    refusal = start(NEW | others)
    assert refusal.status_code == 422
    assert all(name in refusal.text for name in others)
    assert all(SETTINGS[name].harmless for name in TRIABLE)
    for changes in (
        {},
        {"persona": "Old"},
        {"persona": "\0"},
        {"persona": 5},
        FIXED | {"fixed_model": "nope"},
    ):
        assert start(changes).status_code == 422
    assert {start(NEW, percent).status_code for percent in (0, 100, True, 2.5)} == {422}

    started = start({"persona": "A\r\nB", "reasoning_effort": None}).json()
    assert (started["status"], started["changes"]) == ("running", {"persona": "A\nB"})
    assert start(NEW).status_code == 409
    assert api.delete(PATH).json()["status"] == "rolled_back"
    assert (api.delete(PATH).status_code, start(NEW).status_code) == (409, 201)


def test_who_gets_which_side(owner, profile, rollout):
    def side(**options):
        return launch(owner, profile, **options).run.plan.get("rollout", {}).get("side")

    firsts = [launch(owner, profile).run for _ in range(6)]
    sides = [run.plan["rollout"]["side"] for run in firsts]
    assert set(sides) == {"trial", "present"}
    assert [side(follows=run) for run in firsts] == sides
    assert len({side(task=Task(interactive=True)) for _ in range(6)}) == 1
    assert side(purpose=Purpose.EVALUATION) is side(purpose=Purpose.JUDGE, parent=firsts[0]) is None
    assert PREVIEW in launch(owner, profile, task=Task(is_preview=True)).run.plan["warnings"]

    rollout.percent = 20
    tried = sum(assignment.side_of_person(rollout, person).on_trial for person in range(2000))
    assert 340 < tried < 460


def test_a_run_that_hides_the_change_is_no_evidence(owner, api, profile):
    def hidden_by(**task):
        return launch(owner, profile, task=Task(**task)).run.plan["rollout"]["hidden_by"]

    rollout = rollout_start(owner, profile, FIXED | {"reasoning_effort": "high"}, 50)
    assert {hidden_by(model=SONNET) for _ in range(6)} == {"The task chose the model."}
    assert "rollout" not in launch(owner, profile, task=Task(agent="codex")).run.plan
    for task in (Task(effort="low"), Task(max_turns=3)):
        run = launch(owner, profile, task=task).run
        api.post(f"/runs/{run.pk}/finish", {"status": "failed"})
    assert (Observation.objects.count(), rollout.observations.get().run) == (2, run)
    assert "quota" in with_fallback_model(run.plan, SONNET)["rollout"]["hidden_by"]

    project_update(owner, "default", trusted=True)
    run = launch(owner, profile).run
    run_bind_checkout(run, Files('{"reasoning_effort": "low"}'))
    assert run.plan["rollout"]["hidden_by"] == "The checkout overlay chose the effort."
    overlay_update(owner, profile, None, {"instructions": "These only add to the prompt."})
    assert hidden_by() == ""
    overlay_update(owner, profile, None, {"reasoning_effort": "low"})
    assert hidden_by() == "The personal overlay chose the effort."


@pytest.mark.parametrize(
    ("edit", "status"),
    [
        ({"description": "Not a new version"}, "running"),
        ({"max_turns": 5}, "rolled_back"),
        ({"enabled": False}, "rolled_back"),
        (NEW, "promoted"),
    ],
)
def test_an_edit_meanwhile(api, rollout, edit, status):
    on_trial(rollout, [1] * 28)
    assert api.patch("/profiles/helper", edit).status_code == 200
    assert api.get(PATH).json()["status"] == status
    assert Decision.objects.get().status == ("pending" if status == "running" else "withdrawn")


def test_an_import_or_a_restore_meanwhile(owner, profile):
    def status_after(act):
        rollout = rollout_start(owner, profile, NEW, 50)
        act(dry_run=True)
        assert Rollout.objects.get(pk=rollout.pk).is_running
        act(dry_run=False)
        return Rollout.objects.get(pk=rollout.pk).status

    def restore(dry_run):
        tab = (pages := Pages(owner)).get("profile_restore", profile.pk, 2)
        return dry_run or pages.submit(tab)

    files = [SourceFile(*file) for file in export(owner, "native").files.items()]
    profile_update(owner, profile, {"max_turns": 5})
    assert status_after(partial(import_files, owner, files)) == "rolled_back"
    assert status_after(restore) == "rolled_back"


def test_the_presets_and_models_that_it_tries(owner, profile):
    model_add(owner, agent="claude", model_id="acme/new")
    preset_put(owner, "terse", "Be terse.")
    changes = FIXED | {"fixed_model": "acme/new", "base_prompt": "preset"}
    rollout_start(owner, profile, changes | {"base_prompt_preset": "terse"}, 50)
    with pytest.raises(Conflict, match="the rollout of Helper"):
        model_delete(owner, "claude", "acme/new")
    preset_put(owner, "other", "Be long.")
    assert Rollout.objects.get().is_running
    preset_put(owner, "terse", "Be long.")
    assert Rollout.objects.get().reason == "The preset “terse” was edited."


@pytest.mark.parametrize(("verb", "status"), [("approve", "promoted"), ("reject", "rolled_back")])
def test_deciding_a_proposal_ends_its_trial(owner, api, profile, verb, status):
    proposal = propose(profile, "edit", NEW, subject="", evidence={"summary": ""})
    proposal_try(owner, profile, proposal.pk, 50)
    api.post(f"/decisions/{proposal.pk}/{verb}")
    assert Rollout.objects.get().status == status


def test_deleting_the_profile_withdraws_the_proposal(owner, api, profile, rollout):
    on_trial(rollout, [1] * 28)
    profile_delete(owner, profile)
    assert api.get(f"/decisions/{Decision.objects.get().pk}").json()["status"] == "withdrawn"
    assert not Rollout.objects.exists()


def test_a_built_in_can_be_tried_and_what_it_needs_is_kept(owner, workspace):
    coder, preset = workspace.profiles.get(slug="coder"), preset_put(owner, "terse", "Be terse.")
    rollout_start(owner, coder, {"base_prompt": "preset", "base_prompt_preset": "terse"}, 10)
    with pytest.raises(Conflict, match="the rollout of Coder"):
        preset_delete(owner, preset.pk)
    rollout_promote(owner, coder)
    coder.refresh_from_db()
    assert (coder.built_in, coder.base_prompt_preset) == (False, "terse")

    planner = workspace.profiles.get(slug="planner")
    rollout_start(owner, planner, FIXED, 10)
    model_update(owner, "claude", OPUS, retired=True)
    with pytest.raises(Conflict, match="retired"):
        rollout_promote(owner, planner)
    profile_customise(owner, planner)
    assert planner.rollouts.get().status == "rolled_back"


def test_a_freeze_ends_it_and_its_remedy_can_be_tried(owner, admin, profile, rollout):
    feed(profile, SONNET, [0] * 40)
    rollout.refresh_from_db()
    assert (rollout.status, "fr" in rollout.reason) == ("rolled_back", False)

    remedy = Decision.objects.get()
    with pytest.raises(Forbidden):
        proposal_try(admin, profile, remedy.pk, 50)
    tried = proposal_try(owner, profile, remedy.pk, 50)
    assert not any(success for success, *_ in tried.history)
    plans = [launch(owner, profile).run.plan for _ in range(8)]
    models = {(plan["rollout"]["side"], plan["model"]) for plan in plans}
    assert models == {("present", SONNET), ("trial", *remedy.payload["values"]["candidate_models"])}
    feed(profile, SONNET, [0] * 40)
    with pytest.raises(Forbidden):
        rollout_promote(admin, profile)
    rollout_promote(owner, profile)
    remedy.refresh_from_db()
    assert (remedy.status, freeze_of(profile)) == ("withdrawn", None)


def test_one_person_alone_decides_nothing(rollout):
    on_trial(rollout, [0] * 30, word_of=1)
    on_trial(rollout, [1, 0], word_of=2)
    assert rollout.is_running
    assert "one person" in standing_of(rollout).would_decide[0]
    on_trial(rollout, [0] * 3, word_of=3)
    assert rollout.verdict == "worse"


@pytest.mark.parametrize(("sentence", "success"), [(0, False), (1, True)])
def test_it_says_what_would_decide_it(rollout, sentence, success):
    on_trial(rollout, USUAL)
    more = int(standing_of(rollout).would_decide[sentence].split()[1])
    on_trial(rollout, [success] * (more - 4))
    assert not rollout.verdict
    on_trial(rollout, [success] * 8)
    assert (bool(rollout.verdict), rollout.is_running) == (True, success)


def test_every_rollout_ends(owner, api, profile, rollout):
    def reason_once_overdue():
        end_overdue()
        assert api.get(PATH).json()["status"] == "running"
        Rollout.objects.update(ends_at=timezone.now())
        end_overdue()
        return api.get(PATH).json()["reason"]

    assert reason_once_overdue() == "Too few outcomes came in time."
    on_trial(rollout_start(owner, profile, NEW, 50), [1] * 28)
    assert reason_once_overdue() == "Nobody promoted it in time."
    on_trial(rollout_start(owner, profile, NEW, 50), [1] * 28)
    api.post(f"/decisions/{Decision.objects.pending().get().pk}/reject")
    with pytest.raises(Conflict):
        rollout_stop(owner, profile)
    assert api.get("/profiles/helper").json()["persona"] == "Old"


@pytest.mark.parametrize(
    ("successes", "cost", "person", "verdict"),
    [
        (USUAL * 25, 1.1, None, "equal"),
        (USUAL * 25, 3, None, "dearer"),
        (USUAL * 25, None, None, "equal"),
        ([1] * 100, 1.7, None, "better"),
        ([1] * 100, 5, None, "dearer"),
        ([1] * 100, 1, 7, None),
        ([1] * 200, 1, 7, "undecided"),
    ],
)
def test_cost_is_weighed_against_success(successes, cost, person, verdict):
    trial = Series(Outcome(bool(success), cost, person) for success in successes)
    present = Series(Outcome(bool(success), 1) for success in USUAL * 100)
    assert sequential.read(Sample(trial, present, Series(), worth=5)).verdict == verdict


def test_a_change_to_a_profile_that_never_fails_is_proposed():
    flawless = Series([Outcome(success=True)] * 35)
    assert sequential.read(Sample(flawless, flawless, Series(), worth=5)).verdict == "equal"


@pytest.mark.parametrize(("success", "verdict"), [(True, "better"), (False, "worse")])
def test_a_huge_effect_is_not_put_down_to_a_stale_history(success, verdict):
    present, history = (Series(Outcome(each) for each in USUAL * n) for n in (3, 10))
    trial = Series([Outcome(success)] * 45)
    assert sequential.read(Sample(trial, present, history, worth=5)).verdict == verdict
