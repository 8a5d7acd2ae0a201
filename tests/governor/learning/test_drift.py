from random import Random

import pytest

from agentsettings.common.errors import Forbidden
from governor.inbox.models import Decision
from governor.learning.freezing import freeze_lift, freeze_of
from governor.learning.statistics import Detector
from profiles.services.editing import profile_update
from tests.support.api import Api
from tests.support.cast import make_profile
from tests.support.outcomes import feed
from tests.support.pages import text

SONNET, OPUS = "claude-sonnet-5-5", "claude-opus-5-5"
STEADY = [1] * 39 + [0]


@pytest.fixture
def drifted(owner):
    """A profile that a bad edit has frozen."""
    profile = make_profile(owner, persona="Good", candidate_models=[SONNET, OPUS])
    feed(profile, SONNET, STEADY)
    profile = profile_update(owner, profile, {"persona": "Bad"})
    feed(profile, SONNET, [0] * 20)
    return profile


def test_the_whole_loop(owner, api):
    make_profile(owner, candidate_models=[SONNET, OPUS])

    def run(works):
        started = api.post("/runs", {"project": "default", "profile": "helper"}).json()
        status = "succeeded" if started["plan"]["model"] == works else "failed"
        api.post(f"/runs/{started['id']}/finish", {"status": status, "cost_usd": 0.5})
        return started["plan"]["model"]

    def proposals():
        return api.get("/decisions?status=pending&kind=profile_proposal").json()["items"]

    assert [run(OPUS) for _ in range(30)][-10:] == [OPUS] * 10
    for _ in range(20):
        chosen = run(SONNET)
    [proposal] = proposals()
    assert chosen == OPUS

    assert api.post(f"/decisions/{proposal['id']}/approve").status_code == 200
    profile = api.get("/profiles/helper").json()
    assert (profile["version"], profile["candidate_models"]) == (2, [SONNET])
    assert (run(SONNET), proposals(), freeze_of(profile["id"])) == (SONNET, [], None)


def test_a_bad_edit_is_offered_its_last_good_version_once(api, drifted):
    back, other = Decision.objects.reverse()
    assert (back.title, other.title) == (
        "Helper: go back to version 1",
        f"Helper: stop using {SONNET}",
    )
    assert "Success fell from" in back.payload["evidence"]["summary"]
    api.post(f"/decisions/{back.pk}/approve")
    drifted.refresh_from_db()
    assert (drifted.persona, drifted.version, freeze_of(drifted)) == ("Good", 3, None)
    assert not Decision.objects.pending().exists()


def test_rejecting_leaves_it_frozen_until_an_owner_lifts_it(owner, admin, api, drifted):
    for proposal in Decision.objects.all():
        assert Api(admin).post(f"/decisions/{proposal.pk}/reject").status_code == 404
        api.post(f"/decisions/{proposal.pk}/reject")
    with pytest.raises(Forbidden):
        freeze_lift(admin, drifted)
    assert freeze_of(drifted).frozen_model == SONNET
    freeze_lift(owner, drifted)
    assert (freeze_of(drifted), drifted.arms.get().runs) == (None, pytest.approx(10))


def test_an_outdated_proposal_cannot_overwrite_newer_edits(owner, api, drifted):
    profile_update(owner, drifted, {"persona": "Newer"})
    assert api.post(f"/decisions/{Decision.objects.last().pk}/approve").status_code == 409
    assert api.get("/profiles/helper").json()["persona"] == "Newer"


def test_the_inbox_does_not_offer_to_approve_an_outdated_proposal(owner, pages, drifted):
    assert "Approve" in text(pages.get("inbox"), ".answer button")
    profile_update(owner, drifted, {"persona": "Newer"})
    inbox = pages.get("inbox")
    assert set(text(inbox, ".answer button").split()) == {"Reject"}
    assert "can only be rejected" in text(inbox, ".decision")


def test_a_rise_in_cost_is_drift_and_a_fixed_profile_is_offered_another_model(owner):
    profile = make_profile(owner, model_policy="fixed", fixed_model=SONNET)
    feed(profile, SONNET, [1] * 40, cost=0.5)
    feed(profile, SONNET, [1], cost=500)
    assert freeze_of(profile) is None
    feed(profile, SONNET, [1] * 40, cost=4)
    assert freeze_of(profile).finding["signal"] == "cost"
    assert Decision.objects.get().payload["values"]["fixed_model"] != SONNET


def test_turning_to_a_weak_dear_model_is_not_drift():
    detector, random = Detector(), Random(0)
    runs = [("strong", 0.9, 0.1)] * 200 + [("weak", 0.2, 3)] * 200
    assert not any(detector.observe(model, random.random() < p, cost) for model, p, cost in runs)


def test_a_proposal_for_a_built_in_profile_replaces_it(owner, api):
    coder = owner.workspace.profiles.get(slug="coder")
    feed(coder, SONNET, STEADY + [0] * 20)
    assert api.post(f"/decisions/{Decision.objects.get().pk}/approve").status_code == 200
    coder.refresh_from_db()
    assert (coder.built_in, coder.version, freeze_of(coder)) == (False, 2, None)
    assert coder.candidate_models
    assert SONNET not in coder.candidate_models


def test_only_owners_read_of_drift_in_the_audit_log(owner, admin, api, drifted):
    api.post(f"/decisions/{Decision.objects.first().pk}/reject")
    freeze_lift(owner, drifted)

    def actions(reader):
        return {event["action"] for event in Api(reader).get("/audit").json()["items"]}

    hidden = actions(owner) - actions(admin)
    assert hidden == {"governor.proposal_rejected", "governor.freeze_lifted"}
