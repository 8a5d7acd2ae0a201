import pytest

from agentsettings.workspaces.services.workspaces import provision_all
from profiles import cleaning
from profiles.models import SETTINGS, Avatar, Profile
from profiles.services.built_ins import BUILT_INS, shipped
from profiles.services.editing import Attachments, profile_create
from profiles.services.lifecycle import profile_delete
from tests.support.images import picture


@pytest.mark.parametrize("slug", BUILT_INS)
def test_it_is_a_valid_profile(workspace, slug):
    stored = workspace.profiles.get(slug=slug)
    assert cleaning.revised(stored, shipped(slug), has_image=False).values(SETTINGS) == shipped(
        slug
    )


def test_it_cannot_be_edited_or_deleted(api):
    assert api.patch("/profiles/coder", {"persona": "Mine"}).status_code == 409
    assert api.delete("/profiles/coder").status_code == 409


def test_your_own_replaces_it_until_you_delete_that(api):
    original = api.get("/profiles/coder").json()
    own = api.post("/profiles", {"name": "Coder"}).json()
    assert (own["id"], own["built_in"], own["native_tools"]) == (
        original["id"],
        False,
        ["read", "edit"],
    )
    assert api.post("/profiles", {"name": "Again", "slug": "coder"}).status_code == 422
    assert api.delete("/profiles/coder").status_code == 204
    assert api.get("/profiles/coder").json() == original | {"version": 3, "revision": 3}


def test_renaming_your_own_brings_it_back_too(api, pages):
    pages.post("profile_customise", api.get("/profiles/planner").json()["id"])
    api.patch("/profiles/planner", {"slug": "architect"})
    assert api.get("/profiles/planner").json()["built_in"]
    assert "PLAN.md" in api.get("/profiles/architect").json()["persona"]


def test_an_upgrade_updates_built_ins_and_leaves_your_own(api):
    api.post("/profiles", {"name": "Reviewer", "persona": "Mine"})
    Profile.objects.filter(slug="coder").update(persona="From an older release")
    provision_all()
    assert api.get("/profiles/coder").json()["persona"] == BUILT_INS["coder"]["persona"]
    assert api.get("/profiles/reviewer").json()["persona"] == "Mine"


def test_a_subagent_only_profile_cannot_replace_the_default(api):
    api.post("/profiles/coder/promote")
    own = {"name": "Coder", "allow_as_subagent": True, "subagent_only": True}
    assert api.post("/profiles", own).status_code == 422


def test_deleting_your_own_deletes_its_picture(owner):
    own = profile_create(owner, {"name": "Coder"}, attachments=Attachments(picture()))
    profile_delete(owner, own)
    assert not Avatar.objects.exists()
