from functools import partial

import pytest
from django.core.exceptions import ValidationError
from django.db import IntegrityError

from agentsettings.common.errors import Forbidden
from profiles.models import Profile
from profiles.overlays.services import overlay_update
from profiles.services.editing import profile_create, profile_duplicate, profile_update
from profiles.services.lifecycle import profile_delete, profile_promote
from tests.support.cast import launch, make_profile
from tests.support.pages import text
from tests.support.races import race, winners


@pytest.mark.parametrize(
    ("values", "version", "revision"),
    [
        ({"persona": "Be brief."}, 2, 2),
        ({"retry_policy": {"new": 1}}, 2, 2),
        ({"name": "Renamed", "tags": ["a"], "enabled": False}, 1, 2),
        ({"required_worker_groups": ["gpu"]}, 1, 2),
        ({"persona": "", "native_tools": ["EDIT", "read"]}, 1, 1),
    ],
)
def test_only_a_runbook_change_writes_a_version(api, profile, values, version, revision):
    saved = api.patch("/profiles/helper", values).json()
    assert (saved["version"], saved["revision"]) == (version, revision)
    assert profile.versions.count() == version


def test_a_version_keeps_the_profile_as_it_stood(api, profile):
    api.patch("/profiles/helper", {"persona": "Be brief."})
    newest, first = api.get("/profiles/helper/versions").json()["items"]
    assert (newest["snapshot"]["persona"], first["snapshot"]["persona"]) == ("Be brief.", "")
    assert "required_worker_groups" not in newest["snapshot"]
    with pytest.raises(TypeError, match="immutable"):
        profile.versions.first().save()


def test_a_stale_revision_is_a_conflict(api, profile):
    assert api.patch("/profiles/helper", {"persona": "A", "revision": 1}).status_code == 200
    assert api.patch("/profiles/helper", {"persona": "B", "revision": 1}).status_code == 409


def test_the_services_check_the_role_themselves(member, profile):
    for attempt in (profile_duplicate, profile_promote, profile_delete):
        with pytest.raises(Forbidden):
            attempt(member, profile)
    with pytest.raises(Forbidden):
        profile_update(member, profile, {})


def test_promotion_moves_the_default(owner, api, profile):
    make_profile(owner, "Other")
    api.post("/profiles/helper/promote")
    api.post("/profiles/other/promote")
    assert Profile.objects.get(is_workspace_default=True).slug == "other"
    with pytest.raises(IntegrityError):
        Profile.objects.update(is_workspace_default=True)


def test_the_default_is_always_enabled(owner, api, profile):
    make_profile(owner, "Off", enabled=False)
    api.post("/profiles/helper/promote")
    assert api.post("/profiles/off/promote").status_code == 409
    assert (
        "cannot be disabled" in api.patch("/profiles/helper", {"enabled": False}).json()["detail"]
    )


def test_deleting_names_every_blocker(owner, api, profile):
    profile_promote(owner, profile)
    running, queued = launch(owner, profile).run, launch(owner, profile, queue=True).run
    assert api.delete("/profiles/helper").json()["blockers"] == [
        "it is the workspace default (set another one first)",
        f"run {running.pk} (running, owner@example.com)",
        f"run {queued.pk} (queued, owner@example.com)",
    ]


def test_ended_runs_outlive_their_profile(owner, api, profile):
    run = launch(owner, profile).run
    api.post(f"/runs/{run.pk}/finish", {"status": "succeeded"})
    assert api.delete("/profiles/helper").status_code == 204
    kept = api.get(f"/runs/{run.pk}").json()
    assert (kept["status"], kept["profile"]) == ("succeeded", None)


@pytest.mark.usefixtures("transactional_db")
class TestRaces:
    def test_one_save_wins_a_revision(self, owner, profile):
        def save(n):
            return lambda: profile_update(owner, profile, {"max_turns": n}, revision=1)

        assert len(winners(race(*map(save, range(1, 7))))) == 1
        assert profile.versions.count() == 2

    def test_promotions_leave_one_default(self, owner):
        profiles = [make_profile(owner, f"Profile {n}") for n in range(6)]
        assert len(winners(race(*(lambda p=p: profile_promote(owner, p) for p in profiles)))) == 6
        assert Profile.objects.filter(is_workspace_default=True).count() == 1

    def test_a_slug_is_taken_once(self, owner):
        assert len(winners(race(*[lambda: make_profile(owner, slug="same")] * 6))) == 1

    def test_a_profile_is_launched_or_deleted_but_not_both(self, owner, profile):
        results = race(lambda: launch(owner, profile), lambda: profile_delete(owner, profile))
        assert len(winners(results)) == 1


@pytest.mark.parametrize("slug", ["coder", "helper"])
def test_the_default_cannot_be_given_a_model_that_does_not_run(owner, profile, slug):
    default = profile_promote(owner, Profile.objects.get(slug=slug))
    save = (
        partial(profile_create, owner)
        if default.built_in
        else partial(profile_update, owner, default)
    )
    with pytest.raises(ValidationError, match="default must stay runnable, and “gpt-9”"):
        save({"name": slug, "unmapped_model": "gpt-9"})
    assert launch(owner).run.profile == default


def test_callers_and_hand_overs_follow_a_new_slug(owner, api):
    def naming(slug):
        actions = [{"label": "Go", "prompt": "Go on", "profile": to} for to in (slug, "coder")]
        return {"allowed_callers": ["planner", slug], "actions": actions}

    for name in ("Helper", "Other"):
        make_profile(owner, name, **naming("helper"))
    renamed = api.patch("/profiles/helper", {"slug": "aide"}).json()
    for saved in (renamed, api.get("/profiles/other").json()):
        assert {name: saved[name] for name in naming("")} == naming("aide")


def test_a_deleted_caller_does_not_leave_its_place_to_a_namesake(owner, api, profile):
    make_profile(owner, "Deployer", allowed_callers=["helper"])
    api.delete("/profiles/helper")
    assert api.get("/profiles/deployer").json()["allowed_callers"] == []


def test_the_delete_dialog_lists_what_goes_with_a_profile(owner, member, pages, profile):
    overlay_update(member, profile, None, {"theme": "nord"})
    listed = text(pages.get("profile_delete", profile.pk), ".effects")
    assert "1 profile version" in listed
    assert "overlay" in listed
    replacement = make_profile(owner, "Coder")
    assert text(pages.get("profile_delete", replacement.pk), ".effects") == ""
