"""A checkout decides its project, and a project its profile."""

import pytest

from agentsettings.common.errors import Blocked
from agentsettings.workspaces.services.workspaces import (
    project_create,
    project_delete,
    project_update,
    workspace_delete,
    workspace_update,
)
from profiles.access.changes import noticing
from profiles.models import Profile
from profiles.rules.services import rule_create
from profiles.services.active import active_set
from profiles.services.lifecycle import profile_delete
from tests.support.cast import make_profile

REMOTE = "git@git.example:acme/shop.git"


@pytest.fixture
def shop(owner, profile):
    return project_create(owner, name="shop", repository=REMOTE, profile=profile)


def test_a_launch_takes_its_project_from_its_remote_and_its_profile_from_that(owner, api, shop):
    def launched(**body):
        reply = api.post("/runs", body)
        if reply.status_code != 201:
            return reply.status_code
        run = api.get(f"/runs/{reply.json()['id']}").json()
        return run["project"], run["profile"]

    here = "https://git.example/Acme/shop"
    assert launched(remote=here) == launched(project="shop") == ("shop", "helper")
    assert launched() == launched(remote="git@git.example:other") == ("default", None)
    assert launched(remote=here, project="default") == 409
    project_create(owner, name="till", repository=here)
    assert launched(remote=here, project="till") == ("till", None)
    active_set(owner, make_profile(owner, "Mine"))
    assert launched(remote=here) == ("shop", "mine")


def test_the_api_sets_a_projects_profile_and_the_offline_hours(owner, outsider, api, profile):
    make_profile(outsider, "Theirs")
    make_profile(owner, "Minion", subagent_only=True, allow_as_subagent=True)
    assert api.post("/projects", {"name": "a", "profile": "helper"}).json()["profile"] == "helper"
    for slug in ("theirs", "minion", ""):
        assert api.patch("/projects/a", {"profile": slug}).status_code == 422
    assert api.patch("/projects/a", {"trusted": True}).json()["profile"] == "helper"
    assert api.patch("/projects/a", {"profile": None}).json()["profile"] is None
    assert owner.workspace.audit_events.first().detail["before"] == {"profile": "helper"}

    assert api.get("/workspace").json()["offline_hours"] == 24
    assert api.patch("/workspace", {"offline_hours": 0}).json()["offline_hours"] == 0
    for hours in (-1, 721, None, True):
        assert api.patch("/workspace", {"offline_hours": hours}).status_code == 422


def test_a_project_keeps_its_profile_from_being_deleted_but_not_its_workspace(owner, shop, profile):
    with pytest.raises(Blocked) as refusal:
        profile_delete(owner, profile)
    assert refusal.value.blockers == ["project “shop”"]
    workspace_delete(owner, confirmation="acme")
    assert not Profile.objects.exists()


def test_what_gives_sessions_more_counts_as_widening(owner, shop, profile):
    def gainers(change, *arguments, **values):
        with noticing(owner) as widening:
            change(owner, *arguments, **values)
        return [who for each, _ in widening.groups for who in each]

    wide = make_profile(owner, "Wide", capability_allowlist=["supacloud.full"])
    assert gainers(project_update, "shop", profile=wide) == [
        "Runs in the project shop that name no profile"
    ]
    assert gainers(project_update, "shop", profile=profile) == []
    project_update(owner, "shop", profile=None)
    rule_create(owner, {"name": "r", "effect": "deny", "tools": ["*"], "project": "shop"})
    in_the_checkout = [f"Sessions in a checkout of {REMOTE}"]
    assert gainers(project_update, "shop", repository="") == in_the_checkout
    assert gainers(project_update, "shop", repository=REMOTE) == []
    assert gainers(project_delete, "shop") == in_the_checkout
    assert gainers(workspace_update, offline_hours=1) == []
    assert gainers(workspace_update, offline_hours=2) == ["Connected machines"]
