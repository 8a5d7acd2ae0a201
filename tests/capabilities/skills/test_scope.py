import pytest

from agentsettings.common.errors import Blocked
from agentsettings.workspaces.services.workspaces import (
    project_create,
    project_delete,
    project_update,
)
from capabilities.skills.services import skill_create, skill_update
from profiles.access.changes import noticing
from profiles.access.resolution import readable_skills
from profiles.policy.skills import SkillAccess
from profiles.services.editing import profile_create
from profiles.services.lifecycle import profile_delete, profile_promote
from tests.support.pages import text


@pytest.fixture
def places(owner):
    project, profile = project_create(owner, name="web"), profile_create(owner, {"name": "Lead"})
    skill_create(owner, name="s-project", project="web")
    skill_create(owner, name="s-profile", profile="lead")
    skill_create(owner, name="s-both", project="web", profile="lead", agent_targets=["codex"])
    return project, profile


def test_scopes_come_first_and_then_the_profiles_lists(owner, places):
    def offered(project, profile, agent="codex", **lists):
        where = {"project_id": project, "profile_id": profile, "agent": agent}
        skills = readable_skills(owner.workspace.pk, SkillAccess(**lists), **where)
        return {skill.name[2:] for skill in skills if not skill.built_in}

    web, lead = (place.pk for place in places)
    assert offered(None, None) == offered(web + 1, lead + 1) == set()
    assert (offered(web, None), offered(None, lead)) == ({"project"}, {"profile"})
    assert offered(web, lead) == {"project", "profile", "both"}
    assert offered(web, lead, "claude", denied={"s-project"}) == {"profile"}
    assert offered(None, lead, visible={"s-project"}) == offered(web, lead, denied={"*"}) == set()


def test_a_skill_stops_its_project_or_profile_from_being_deleted(owner, places):
    with pytest.raises(Blocked, match="s-project"):
        project_delete(owner, "web")
    with pytest.raises(Blocked, match="s-profile"):
        profile_delete(owner, places[1])


def test_the_api_and_the_gallery_know_a_scope(api, pages, places, outsider):
    profile_create(outsider, {"name": "Theirs"})
    assert list(api.patch("/skills/s-both", {"profile": "theirs"}).json()["errors"]) == ["profile"]
    changed = api.patch("/skills/s-both", {"project": None}).json()
    assert (changed["project"], changed["profile"]) == (None, "lead")
    assert text(pages.get("skills", scope="profile"), ".card h2") == "s-both s-profile"
    assert text(pages.get("skills", scope="project"), ".card h2") == "s-project"


@pytest.mark.parametrize(
    ("name", "change", "who"),
    [
        ("s-project", {"project": None}, ["Runs in this workspace"]),
        ("s-project", {"project": "default"}, ["Runs in the project default"]),
        ("s-both", {"project": None}, ["Runs of Lead in this workspace"]),
        ("s-project", {"profile": "lead"}, None),
        ("s-both", {"description": "Other words"}, None),
    ],
)
def test_reaching_other_runs_is_a_widening(owner, places, name, change, who):
    with noticing(owner) as widening:
        skill_update(owner, name, **change)
    assert widening.groups == ([(who, [f"the skill {name}"])] if who else [])


def test_moving_runs_into_a_scope_is_a_widening(owner, places):
    def skills_gained(change, *args, **values):
        with noticing(owner) as widening:
            change(owner, *args, **values)
        return [gain.split()[-1] for gain in widening.gains if gain.startswith("the skill")]

    assert skills_gained(project_update, "web", repository="https://git.example/w") == ["s-project"]
    assert skills_gained(project_update, "default", profile=places[1]) == ["s-profile"]
    assert skills_gained(profile_promote, places[1]) == ["s-both", "s-profile"]
