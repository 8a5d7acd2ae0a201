import pytest

from agentsettings.common.errors import Conflict
from governor.runs.models import Source
from profiles.services.active import active_set
from profiles.services.editing import profile_update
from profiles.services.lifecycle import profile_delete
from tests.support.cast import launch, make_profile
from tests.support.pages import Pages, text


def test_it_pins_only_that_persons_own_launches(owner, member, profile):
    pages = Pages(member)
    pages.post("profile_activate", profile.pk)
    profile_update(owner, profile, {"description": "Edited"})
    assert "Active" in text(pages.get("profiles"), f"tr:has(#select-{profile.pk}) .badge")
    assert launch(member).run.profile == profile
    assert launch(owner).run.profile is None
    for source in (Source.SCHEDULE, Source.AUTOMATION, Source.TOOL):
        assert launch(member, source=source).run.profile is None
    pages.post("profile_deactivate")
    assert launch(member).run.profile is None


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (None, "it was deleted"),
        ({"enabled": False}, "it is disabled"),
        ({"subagent_only": True, "allow_as_subagent": True}, "it runs only as a subagent"),
        ({"unmapped_model": "llama"}, "it requires configuration"),
    ],
)
def test_an_unusable_one_is_reset_with_a_notice(owner, pages, profile, change, reason):
    active_set(owner, profile)
    if change:
        profile_update(owner, profile, change)
    else:
        profile_delete(owner, profile)
    notice = f"“Helper” is no longer your active profile, because {reason}."
    assert notice in text(pages.get("profiles"), ".notice")
    first, second = launch(owner).run, launch(owner).run
    assert (first.profile, first.plan["warnings"], second.plan["warnings"]) == (None, [notice], [])


@pytest.mark.parametrize(
    "choice",
    [None, {"model_policy": "manual"}, {"model_policy": "fixed", "fixed_model": "claude-opus-5"}],
)
def test_an_unmapped_model_blocks_runs_until_one_is_chosen(owner, pages, choice):
    profile = make_profile(owner, unmapped_model="llama")
    profile_update(owner, profile, {"description": "Still unmapped"})
    with pytest.raises(Conflict, match="requires configuration"):
        launch(owner, profile)
    assert "Requires configuration" in text(pages.get("profiles"), ".badge")
    if choice:
        profile_update(owner, profile, choice)
    else:
        pages.post("profile_accept_auto", profile.pk)
    assert launch(owner, profile).token
