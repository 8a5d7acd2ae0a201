import pytest

from tests.support.cast import launch


def test_a_project_is_addressed_by_name(api):
    assert api.post("/projects", {"name": "Web-App"}).json()["name"] == "web-app"
    api.patch("/projects/web-app", {"autonomy_level": "trusted"})
    api.patch("/projects/web-app", {"description": "The site"})
    assert api.get("/projects/web-app").json()["autonomy_level"] == "trusted"
    assert api.delete("/projects/web-app").status_code == 204
    assert [row["name"] for row in api.get("/projects").json()["items"]] == ["default"]


@pytest.mark.parametrize("name", ["default", "", "two words", "../up", "x" * 65])
def test_a_bad_name_is_refused(api, name):
    response = api.post("/projects", {"name": name})
    assert (response.status_code, list(response.json()["errors"])) == (422, ["name"])


def test_deleting_names_every_blocker(owner, api):
    run = launch(owner).run
    assert api.delete("/projects/default").json()["blockers"] == [
        f"run {run.pk} (running, owner@example.com)",
        "it is the workspace's only project",
    ]
