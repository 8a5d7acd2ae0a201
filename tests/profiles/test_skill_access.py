import pytest
from hypothesis import given
from hypothesis import strategies as st

from profiles.policy.skills import SkillAccess
from profiles.services.warnings import warnings_for
from tests.support.cast import make_profile

names = st.frozensets(st.sampled_from("abc"))
accesses = st.builds(SkillAccess, st.none() | names, names | st.just(frozenset("*")))


@given(accesses, accesses)
def test_gains_are_reported_exactly_when_a_skill_is_gained(before, after):
    is_wider = any(after.allows(name) and not before.allows(name) for name in "abcz")
    assert bool(list(after.gains_over(before))) == is_wider


@pytest.mark.parametrize(("typed", "stored"), [("*", None), ("", []), ("A, b", ["a", "b"])])
def test_the_form_keeps_all_none_and_a_list_apart(pages, profile, typed, stored):
    pages.submit(pages.get("profile_editor", profile.pk), visible_skills=typed, name="Saved")
    pages.submit(pages.get("profile_editor", profile.pk), description="Again")
    profile.refresh_from_db()
    assert (profile.name, profile.description, profile.visible_skills) == ("Saved", "Again", stored)


def test_a_misspelt_denial_is_pointed_out(owner):
    profile = make_profile(owner, denied_skills=["writing-tests", "writting"])
    assert warnings_for(profile) == ["No skill is named writting yet."]
