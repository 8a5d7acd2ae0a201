"""Run by `test_new_setting.py`, on a copy of the package with three more settings."""

import pytest
from django.core.management import call_command

from profiles.access.stored import DECIDING
from profiles.formats.exporting import NATIVE, export
from profiles.formats.importing import import_files
from profiles.formats.sources import SourceFile
from profiles.models import Profile
from tests.support.pages import html, text

DEFAULTS = {"max_branches": None, "sign_off": "", "labels": []}
TYPED = {"max_branches": "3", "sign_off": "Thanks,\r\nHelper", "labels": "bot, night"}
SAVED = {"max_branches": 3, "sign_off": "Thanks,\nHelper", "labels": ["bot", "night"]}


@pytest.fixture(scope="session")
def django_db_modify_db_settings(django_db_blocker):
    """Runs once, just before the database is made."""
    assert set(DEFAULTS) < {field.name for field in Profile._meta.fields}
    with django_db_blocker.unblock():
        call_command("makemigrations", "profiles", name="new_settings")


def stored(profile):
    return Profile.objects.get(pk=profile.pk).values(DEFAULTS)


@pytest.fixture
def edited(pages, profile):
    assert pages.submit(pages.get("profile_editor", profile.pk), **TYPED).status_code == 302
    return profile


def test_the_form_shows_each_in_its_section_and_checks_its_range(pages, profile):
    form = pages.get("profile_editor", profile.pk)
    assert html(form).select("#limits [name=max_branches]")
    assert html(form).select("#prompt-and-capabilities textarea[name=sign_off]")
    assert html(form).select("#engine [name=labels]")
    assert "In one run." in text(form, "#limits")
    assert "less than or equal to 9" in text(pages.submit(form, max_branches="10"), "#limits")


def test_a_save_is_stored_versioned_and_left_alone_by_other_forms(pages, edited):
    pages.submit(pages.get("profiles", selected=edited.pk), persona="Be brief.")
    assert stored(edited) == SAVED
    version = edited.versions.get(number=2)
    assert set(version.changed) == set(SAVED)
    assert SAVED.items() <= version.snapshot.items()
    assert edited.versions.get(number=3).changed == ["persona"]


def test_a_diff_shows_them(pages, edited):
    diff = html(pages.get("profile_versions", edited.pk, old=1, new=2))
    shown = [each.text for each in diff.select(".diff :is(.diff-name, del, ins)")]
    assert shown[shown.index("Max branches") :][:3] == ["Max branches", "No limit", "3"]
    assert {"Sign off", "Labels"} < set(shown)


def test_restore_goes_back_and_forth(pages, edited):
    for number, values in [(1, DEFAULTS), (2, SAVED)]:
        pages.submit(pages.get("profile_restore", edited.pk, number))
        assert stored(edited) == values


def test_the_api_reads_writes_and_checks_them(api, profile):
    assert SAVED.items() <= api.patch("/profiles/helper", SAVED).json().items()
    assert api.patch("/profiles/helper", {"max_branches": 10}).status_code == 422


def test_the_native_export_carries_them(owner, outsider, edited):
    files = export(owner, NATIVE, Profile.objects.get(pk=edited.pk)).files
    import_files(outsider, [SourceFile(*file) for file in files.items()], dry_run=False)
    assert stored(outsider.workspace.profiles.get(slug="helper")) == SAVED


def test_only_one_that_is_not_declared_harmless_is_compared_for_widening():
    assert set(DEFAULTS) & set(DECIDING) == {"max_branches"}
