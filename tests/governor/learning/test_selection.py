from collections import Counter

import pytest

from governor.learning.models import Arm, Observation, Watch
from governor.learning.ratings import run_rate
from governor.learning.selection import choose_model
from profiles.services.library import model_add, model_update
from tests.support.api import Api
from tests.support.cast import make_profile
from tests.support.outcomes import feed

SONNET, OPUS, HAIKU = (f"claude-{name}-5-5" for name in ("sonnet", "opus", "haiku"))


def favourite(profile):
    choices = [choose_model(profile, "claude", may_experiment=True).model for _ in range(30)]
    return Counter(choices).most_common(1)[0][0]


def run(api, outcome=None, **task):
    started = api.post("/runs", {"project": "default", "profile": "helper", **task}).json()
    if outcome:
        api.post(f"/runs/{started['id']}/finish", outcome)
    return started


@pytest.mark.parametrize(("worth", "best"), [(5, HAIKU), (100, OPUS)])
def test_success_is_weighed_against_cost(owner, worth, best):
    profile = make_profile(owner, candidate_models=[OPUS, HAIKU], success_value_usd=worth)
    feed(profile, OPUS, [1, 1, 1, 1, 0] * 6, cost=3)
    feed(profile, HAIKU, [1, 0] * 15, cost=0.1)
    assert favourite(profile) == best


def test_an_unpriced_model_is_not_taken_for_free(owner):
    model_add(owner, agent="claude", model_id="in-house")
    profile = make_profile(owner, candidate_models=["in-house", OPUS])
    feed(profile, "in-house", [1, 0] * 15, cost=None)
    feed(profile, OPUS, [1, 1, 1, 1, 0] * 6, cost=4)
    assert favourite(profile) == OPUS


@pytest.mark.parametrize("only", [0, 1])
def test_one_sided_evidence_and_a_broken_state_still_choose(profile, only):
    Watch.objects.create(profile=profile, state={"baselines": 7})
    feed(profile, SONNET, [only])
    Arm.objects.create(profile=profile, agent="claude", model=OPUS, runs=-3, successes=9)
    assert favourite(profile) in {SONNET, OPUS, HAIKU}


def test_a_retired_model_is_never_chosen(owner):
    profile = make_profile(owner, candidate_models=[OPUS])
    feed(profile, OPUS, [1] * 10)
    model_update(owner, "claude", OPUS, retired=True)
    assert favourite(profile) != OPUS


def test_candidates_must_be_current_models_of_the_agent(api):
    reply = api.post("/profiles", {"name": "A", "candidate_models": [OPUS, "gpt-5.5"]})
    assert "Not a current model of Claude Code: “gpt-5.5”" in reply.json()["detail"]


def test_only_auto_with_no_model_on_the_task_is_learned(api, profile):
    assert run(api)["plan"]["origins"]["model"] == "governor"
    assert run(api, model="mine")["plan"]["model_reason"] == "The task named it."
    api.patch("/profiles/helper", {"model_policy": "manual"})
    assert run(api)["plan"]["model"] is None


def test_an_interactive_run_gets_the_incumbent(api, profile):
    feed(profile, OPUS, [1, 0, 0])
    assert {run(api, interactive=True)["plan"]["model"] for _ in range(8)} == {OPUS}


def test_what_is_not_evidence(api, member, profile):
    run(Api(member), {"status": "succeeded"})
    run(api, {"status": "succeeded"}, interactive=True)
    run(api, {"status": "cancelled"})
    for failure in ("quota", "launch", "abandoned"):
        run(api, {"status": "failed", "failure": failure})
    assert not Observation.objects.exists()


def test_an_overridden_run_teaches_selection_but_not_drift(api, profile):
    for task in ({"agent": "claude"}, {"model": OPUS}, {"effort": "max"}, {"agent": "codex"}):
        run(api, {"status": "failed"}, **task)
    assert [each.watched for each in Observation.objects.reverse()] == [True, False, False, False]


def test_a_reviewer_outranks_the_rest(owner, api, member, profile):
    for launcher in (api, Api(member)):
        run_rate(owner, run(launcher, {"status": "succeeded"}, model=OPUS)["id"], success=False)
    assert (Arm.objects.get().runs, Arm.objects.get().successes) == (2, 0)
