from governor.learning.rollouts.assignment import side_of_person
from governor.learning.rollouts.services import rollout_start, rollout_stop
from governor.runs.models import Run
from profiles.services.lifecycle import profile_promote
from tests.support.cast import make_profile
from tests.support.machines import Simulated

OPUS = "claude-opus-5-5"
CHANGES = {"persona": "New", "model_policy": "fixed", "fixed_model": OPUS}


def test_a_persons_sessions_get_their_side(owner, member, post):
    profile = profile_promote(owner, make_profile(owner, persona="Old"))
    laptops = {actor.user.pk: Simulated(actor, post) for actor in (owner, member)}

    def told(terms):
        return terms["prompt"][:3], terms["fixed_model"]

    def session(laptop):
        key = laptop.start(bound=laptop.terms_in()["id"])
        laptop.check_in()
        plan = Run.objects.get(session_key=key).plan
        return plan.get("rollout", {}), told(laptop.standings[key]["terms"])

    for laptop in laptops.values():
        laptop.check_in()
    rollout = rollout_start(owner, profile, CHANGES, 50)
    while len({side_of_person(rollout, person).on_trial for person in laptops}) == 1:
        rollout_stop(owner, profile)
        rollout = rollout_start(owner, profile, CHANGES, 50)

    old, new = ("Old", None), ("New", OPUS)
    for person, laptop in laptops.items():
        assert session(laptop) == ({}, old)  # It began before its machine had heard.
        name, expected = (
            ("trial", new) if side_of_person(rollout, person).on_trial else ("present", old)
        )
        assert told(laptop.terms_in()) == expected
        for planned, terms in (session(laptop), session(laptop)):
            assert (planned["side"], planned["hidden_by"], terms) == (name, "", expected)

    rollout_stop(owner, profile)
    for laptop in laptops.values():
        laptop.check_in()
        assert told(laptop.terms_in()) == old
        assert {each["terms"]["fixed_model"] for each in laptop.standings.values()} == {None}

    rollout_start(owner, profile, {"reasoning_effort": "high"}, 50)
    laptop.check_in()
    assert session(laptop)[0]["hidden_by"] == "The client chose the effort."
