import pytest

from profiles.rules import revised
from profiles.save_warnings import warnings_for
from profiles.services.lifecycle import profile_promote
from profiles.services.widening import save_gains
from tests.support.cast import make_profile

PICKY = {"allow_as_subagent": True, "allowed_callers": ["coder"]}


@pytest.mark.parametrize(
    ("saved", "change", "gains"),
    [
        ({}, {"allow_as_subagent": True}, ["work delegated by any profile"]),
        (PICKY, {"allowed_callers": ["coder", "planner"]}, ["work delegated by planner"]),
        ({"allow_as_subagent": True}, PICKY, []),
        (
            {"file_roots": {"plan": "hidden"}},
            {"file_roots": {"plan": "visible"}},
            ["reading run files in plan/"],
        ),
    ],
)
def test_callers_and_run_files_count(owner, saved, change, gains):
    profile = make_profile(owner, **saved)
    assert save_gains(profile, revised(profile, change, has_image=False)) == gains


def test_the_deploy_grant_matches_deploy_scripts(owner):
    assert warnings_for(make_profile(owner, capability_allowlist=["supacloud.deploy.*"])) == []


@pytest.mark.parametrize("delegates", ["A", "B"])
def test_what_any_heir_of_the_default_gains_counts(owner, delegates):
    default = profile_promote(owner, make_profile(owner, capability_allowlist=["task.list"]))
    for name in "AB":
        make_profile(owner, name, can_delegate=name == delegates)
    draft = revised(default, {"capability_allowlist": ["agent.delegate"]}, has_image=False)
    assert save_gains(default, draft) == ["agent.delegate"]
