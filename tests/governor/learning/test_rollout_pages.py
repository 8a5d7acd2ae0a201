import pytest

from governor.learning.models import Rollout
from governor.learning.proposals import propose
from governor.learning.rollouts.services import rollout_start, rollout_stop
from profiles.services.editing import profile_update
from tests.support.cast import launch, make_profile
from tests.support.pages import Pages, filled_in, html, text

TRY, START = {"try": "preview"}, {"try": "start"}


@pytest.fixture
def profile(owner):
    return make_profile(owner, persona="Old")


@pytest.fixture
def rollout(owner, profile):
    return rollout_start(owner, profile, {"persona": "New"}, 30)


@pytest.mark.parametrize("route", ["profile_editor", "profile_prompt"])
def test_it_starts_with_what_was_shown_and_saves_nothing(pages, profile, route):
    shown = pages.submit(pages.get(route, profile.pk), instructions="One\r\nTwo", **TRY)
    assert (text(shown, "#trial ins"), Rollout.objects.count()) == ("One Two", 0)

    edited = pages.submit(shown, instructions="Three", **START)
    assert (edited.status_code, text(edited, "#trial ins")) == (409, "Three")
    for percent in ("0", "100", "", "half"):
        refused = pages.submit(edited, percent=percent, **START)
        assert refused.status_code == 422
        assert text(refused, "#trial .field-error")

    assert pages.submit(edited, percent="35", **START).url.endswith("/governor")
    profile.refresh_from_db()
    started = Rollout.objects.get()
    assert (started.changes, started.percent, profile.version) == ({"instructions": "Three"}, 35, 1)


def test_whatever_cannot_be_tried_is_named_and_stays_typed(pages, owner, profile):
    tab = pages.get("profile_editor", profile.pk)
    assert "nothing to try" in text(pages.submit(tab, **TRY), "#trial")

    shown = pages.submit(tab, persona="New", **TRY)
    typed = {"capability_allowlist": "task.list", "runners": str(owner.user.pk)}
    refused = pages.submit(shown, **typed, **START)
    assert "also changes: Capability allowlist, Chosen people." in text(refused, "#trial")
    kept = filled_in(html(refused).select_one("#profile-form"))
    assert [kept[name] for name in ("persona", *typed)] == [[v] for v in ("New", *typed.values())]
    assert (refused.status_code, Rollout.objects.count()) == (422, 0)


def test_someone_elses_save_is_no_part_of_the_trial(pages, owner, profile):
    tab = pages.get("profile_editor", profile.pk)
    profile_update(owner, profile, {"description": "Theirs", "instructions": "Theirs"})
    pages.submit(pages.submit(tab, persona="New", **TRY), **START)
    assert Rollout.objects.get().changes == {"persona": "New"}


def test_a_second_tab_cannot_start_another(pages, profile):
    tab = pages.get("profile_editor", profile.pk)
    first, second = (pages.submit(tab, persona=persona, **TRY) for persona in ("One", "Two"))
    pages.submit(first, **START)
    assert "already has a rollout" in text(pages.submit(second, **START))
    assert Rollout.objects.get().changes == {"persona": "One"}


def test_the_list_and_the_editor_show_it_and_offer_no_second(pages, profile, rollout):
    board = pages.get("profiles", selected=profile.pk)
    assert text(board, "#profile-list tr:has([title^='A change']) .row-link") == profile.name
    assert "a change to the prompt on 30% of runs" in text(board, ".notices")
    assert not html(board).select("[name=try]")


@pytest.mark.parametrize(
    ("typed", "warning", "status"),
    [
        ({"description": "Tidy"}, "", "running"),
        ({"persona": "Other"}, "Saving rolls back", "rolled_back"),
        ({"enabled": None}, "Saving rolls back", "rolled_back"),
        ({"persona": "New"}, "Saving promotes", "promoted"),
    ],
)
def test_the_editor_foretells_what_saving_does(pages, profile, rollout, typed, warning, status):
    tab = pages.get("profiles", selected=profile.pk)
    data = filled_in(html(tab).select_one("#profile-form")) | typed
    said = pages.post("profile_impact", profile.pk, **{k: v for k, v in data.items() if v})
    assert text(said, ".if-saved").partition(" the rollout")[0] == warning
    pages.submit(tab, **typed)
    assert Rollout.objects.get().status == status


def test_a_page_left_open_cannot_end_a_later_rollout(pages, owner, profile, rollout):
    rollout_stop(owner, profile)
    later = rollout_start(owner, profile, {"persona": "Newer"}, 30)
    for route in ("rollout_stop", "rollout_promote"):
        assert "already been rolled back" in text(pages.post(route, profile.pk, rollout.pk))

    pages.post("rollout_promote", profile.pk, later.pk)
    profile.refresh_from_db()
    assert (profile.persona, profile.version) == ("Newer", 2)


def test_only_owners_know_of_a_tried_proposal_and_promote_it(pages, admin, profile):
    for values in ({"max_turns": 5}, {"persona": "New"}):
        proposal = propose(profile, "edit", values, subject="", evidence={"summary": ""})
    offers = html(pages.get("profile_governor", profile.pk)).select("[hx-get$='/try']")
    assert [each["hx-get"] for each in offers] == [pages.workspace.url("proposal_try", proposal.pk)]
    pages.post("proposal_try", proposal.pk, percent=10)

    rollout, admins = Rollout.objects.get(origin=proposal), Pages(admin)
    assert text(admins.get("profile_governor", profile.pk), "#rollout button") == "Stop"
    assert admins.post("rollout_promote", profile.pk, rollout.pk).status_code == 403
    admins.post("rollout_stop", profile.pk, rollout.pk)
    assert "It was stopped." in text(pages.get("profile_governor", profile.pk), "#rollout")


def test_a_run_says_which_side_it_was_on(pages, owner, profile, rollout):
    run = launch(owner, profile).run
    assert f"On the {run.plan['rollout']['side']} side" in text(pages.get("run", run.pk))
