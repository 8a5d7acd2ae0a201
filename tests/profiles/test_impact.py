import pytest

from agentsettings.workspaces.services.workspaces import project_create
from profiles.access.impact import impact_of
from profiles.cleaning import revised
from profiles.models import Profile
from tests.support.calls import log_calls
from tests.support.cast import launch, make_profile
from tests.support.pages import filled_in, html, text


@pytest.fixture
def worker(owner):
    return make_profile(owner, "Worker", capability_allowlist=["task.list", "task.create"])


def impact(profile, **values):
    return impact_of(profile, revised(profile, values, has_image=False))


def preview(pages, response, **typed):
    form = html(response).select_one("#profile-form")
    return pages.client.post(form.select_one("#impact")["hx-post"], filled_in(form) | typed)


def test_only_recent_calls_that_the_change_itself_stops_count(owner, worker, profile):
    run = launch(owner, worker).run
    log_calls(run, "task.create", 5)
    log_calls(run, "task.list", 980)
    log_calls(run, "task.create", 13, "unattended")
    log_calls(run, "task.create", 1, "failed")
    log_calls(run, "task.create", 2, "over_budget")
    log_calls(run, "project.list", 2)
    log_calls(run, "removed.tool", 2)
    log_calls(launch(owner, profile).run, "task.create")

    narrowed = impact(worker, capability_allowlist=["task.list"])
    assert (narrowed.blocked, narrowed.asked, narrowed.examined) == (14, 0, 1000)
    assert [(each.tool, each.run_ids) for each in narrowed.affected] == [("task.create", [run.pk])]
    assert impact(worker, enabled=False).blocked == 994
    assert not impact(worker, name="Renamed").affected


def test_each_call_is_judged_in_its_project(owner, worker):
    project_create(owner, name="sandbox", autonomy_overrides={"ops": "ask"})
    log_calls(launch(owner, worker, project="sandbox").run, "task.create", 3)
    log_calls(launch(owner, worker).run, "task.create", 2)
    attended = impact(worker, autonomy_level="supervised")
    assert (attended.blocked, attended.asked) == (0, 2)


def test_the_default_answers_for_profiles_that_inherit_from_it(owner, worker, profile):
    log_calls(launch(owner, profile).run, "task.create", 3)
    Profile.objects.filter(pk=worker.pk).update(is_workspace_default=True)
    worker.refresh_from_db()
    assert impact(worker, capability_allowlist=["task.list"]).blocked == 3
    assert not impact(worker, autonomy_level="observe").affected


def test_every_form_previews_without_saving(owner, pages, worker):
    run = launch(owner, worker).run
    log_calls(run, "task.create", 2)
    log_calls(run, "task.list")
    narrower = {"capability_allowlist": "task.list"}
    for form, typed in [
        (pages.get("profiles", selected=worker.pk), narrower),
        (pages.get("profile_editor", worker.pk), narrower),
        (pages.get("profile_restore", worker.pk, 1), narrower),
        (
            pages.get("profile_raw", worker.pk),
            {"limits": '{"autonomy_overrides": {"ops": "deny"}}'},
        ),
    ]:
        response = preview(pages, form, **typed)
        assert text(response, "summary") == "This would have blocked 2 of the last 3 calls."
        assert html(response).a["href"] == owner.workspace.url("run", run.pk)
        assert not preview(pages, form).content.strip()
        assert not preview(pages, form, limits="{", capability_allowlist="*").content.strip()
    assert Profile.objects.get(pk=worker.pk).revision == worker.revision
