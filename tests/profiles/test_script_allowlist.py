import json

import pytest

from capabilities.models import Script
from governor.runs.checks import post_flight
from governor.runs.lifecycle import launching
from profiles.services.warnings import CHECK_KINDS
from tests.support.cast import make_profile
from tests.support.pages import text


@pytest.fixture(autouse=True)
def scripts(workspace):
    for name in ("deploy", "lint"):
        Script.objects.create(workspace=workspace, name=name)


def allowlist_of(profile):
    profile.refresh_from_db()
    return profile.script_allowlist


def test_raw_refuses_a_misspelt_name_but_keeps_one_that_was_there(pages, owner):
    profile = make_profile(owner, script_allowlist=["gone", "deploy", "lint"])

    def save(*names):
        limits = json.dumps({"script_allowlist": names})
        return pages.submit(pages.get("profile_raw", profile.pk), limits=limits)

    assert "No script is named “lnit”" in text(save("lnit"), ".field-error")
    save("gone", "Lint")
    assert allowlist_of(profile) == ["gone", "lint"]


def test_the_api_and_imports_are_told_of_names_that_match_nothing(api, profile):
    values = {"script_allowlist": ["lint", "lnit"], "pre_flight_checks": [{"kind": "readiness"}]}
    assert api.patch("/profiles/helper", values).json()["warnings"] == [
        "No script is named lnit yet.",
        "In pre_flight_checks, nothing runs for the unknown kind readiness.",
    ]


def test_the_kinds_that_raise_no_warning_are_those_that_run():
    assert list(CHECK_KINDS.values()) == [set(launching.CHECKS), set(post_flight.CHECKS)]


@pytest.mark.parametrize(("ticked", "saved"), [(["lint"], ["lint"]), ([], [])])
def test_the_form_chooses_among_the_workspaces_scripts(pages, profile, ticked, saved):
    opened = pages.get("profile_editor", profile.pk)
    assert text(opened, "#id_chosen_scripts") == "deploy lint"
    pages.submit(opened, script_scope="chosen", chosen_scripts=ticked)
    assert allowlist_of(profile) == saved


def test_saving_something_else_leaves_the_allowlist_as_it_is(pages, owner):
    profile = make_profile(owner, script_allowlist=["lint", "gone", "deploy"])
    opened = pages.get("profile_editor", profile.pk)
    assert "gone (no such script)" in text(opened, "#id_chosen_scripts")
    pages.submit(opened, description="New")
    assert allowlist_of(profile) == ["lint", "gone", "deploy"]
    assert (profile.description, profile.version) == ("New", 1)
