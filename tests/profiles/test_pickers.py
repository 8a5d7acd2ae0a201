from itertools import product

import pytest

from agentsettings.web import forms
from governor.triggers.backlog import item_create
from profiles.access.runnable import launchable_by, obstacle_to
from profiles.selectors import search_profiles
from profiles.services.editing import Attachments, profile_create, profile_update
from tests.support.cast import make_profile
from tests.support.pages import filled_in, html

SCHEDULE = {"name": "daily", "prompt": "Go", "project": "default", "cron": "0 9 * * *"}


@pytest.fixture
def zebra(owner, monkeypatch):
    """It sorts after those that a picker lists."""
    monkeypatch.setattr(forms, "LISTED", 2)
    return make_profile(owner, "Zebra <b>")


def options(response, within="[name=profile]"):
    return {each["value"]: each.text for each in html(response).select(f"{within} option")}


def test_every_picker_lists_a_few_and_finds_the_rest(owner, outsider, pages, zebra):
    make_profile(outsider, "Zebra of theirs")
    item = item_create(owner, project="default", title="Fix it")
    for route, value in {
        ("runs",): zebra.slug,
        ("audit",): str(zebra.pk),
        ("schedule_new",): zebra.slug,
        ("backlog_dispatch", item.pk): zebra.slug,
    }.items():
        page = pages.get(*route, status="failed")
        assert list(options(page).values())[1:] == ["Coder", "Explorer"]
        url = html(page).select_one(".picker input")["hx-get"]
        found = pages.client.get(f"{url}{'&' if '?' in url else '?'}q=ZEB")
        assert options(found, "optgroup") == {value: "Zebra <b>"}


def test_a_choice_beyond_the_listed_is_shown_and_saved(pages, api, zebra):
    assert "Zebra <b>" in options(pages.get("runs", profile=zebra.slug)).values()
    assert "Zebra <b>" in options(pages.get("audit", profile=zebra.pk)).values()
    pages.submit(pages.get("schedule_new"), "form.stack", **SCHEDULE, profile=zebra.slug)
    assert api.get("/schedules/daily").json()["profile"] == zebra.slug


def test_a_disabled_profile_stays_pinned_but_cannot_be_chosen(owner, pages, api, zebra):
    api.post("/schedules", SCHEDULE | {"profile": zebra.slug})
    profile_update(owner, zebra, {"enabled": False})
    form = html(pages.get("schedule_edit", "daily")).select_one("form.stack")
    assert filled_in(form)["profile"] == [zebra.slug]
    assert options(pages.get("profile_options", q="zebra", usable=""), "optgroup") == {}
    for slug in (zebra.slug, "absent", "nul\0"):
        refused = pages.post("schedule_new", **SCHEDULE, profile=slug)
        assert html(refused).select("#id_profile_error")


def test_the_query_for_usable_profiles_agrees_with_the_rule(owner, member):
    make_profile(owner, "Off", enabled=False)
    make_profile(owner, "Child", allow_as_subagent=True, subagent_only=True)
    make_profile(owner, "Unmapped", unmapped_model="gpt-9")
    for person in (owner, member):
        values = {"name": str(person.user), "runnable_by": "chosen"}
        profile_create(owner, values, attachments=Attachments(chosen_people=[person.user.pk]))
    profiles = owner.workspace.profiles.all()
    usable = [each for each in profiles if not obstacle_to(each, member.user)]
    assert list(profiles.filter(launchable_by(member.user))) == usable
    assert len(profiles) - len(usable) == 4


@pytest.mark.parametrize("few", [1, 100])
def test_a_search_finds_the_same_whether_matches_are_few_or_many(owner, outsider, monkeypatch, few):
    monkeypatch.setattr("profiles.selectors.FEW_MATCHES", few)
    for actor, name in product((owner, outsider), ("Zebra b", "Zebra a")):
        make_profile(actor, name)
    assert [each.slug for each in search_profiles(owner.workspace, "zeb")] == ["zebra-a", "zebra-b"]
