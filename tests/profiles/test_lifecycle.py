import pytest
from django.db import IntegrityError

from agentsettings.errors import Forbidden
from profiles.errors import WidensAccess
from profiles.models import Profile
from profiles.services.editing import profile_duplicate, profile_update
from profiles.services.lifecycle import profile_delete, profile_promote
from tests.support.cast import launch, make_profile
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


def test_emptying_an_allowlist_can_widen(owner):
    profile_promote(owner, make_profile(owner, "Wide", capability_allowlist=["task.create"]))
    narrow = make_profile(owner, "Narrow", capability_allowlist=["supacloud.*"])
    with pytest.raises(WidensAccess) as widening:
        profile_update(owner, narrow, {"capability_allowlist": []}, accepted_gains=[])
    assert widening.value.gains == ["task.create"]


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
