from django.utils import timezone

from governor.learning.models import Watch
from profiles.models import SETTINGS, Profile
from profiles.services.editing import profile_customise, profile_update
from profiles.services.lifecycle import profile_delete
from profiles.settings_diff import settings_diff
from tests.support.pages import Pages, html, text


def test_owners_alone_see_that_a_profile_is_frozen(pages, admin, profile):
    def badges(reader):
        board = reader.get("profiles", selected=profile.pk)
        editor = reader.get("profile_editor", profile.pk)
        return [
            text(board, "#profile-list").count("Frozen"),
            text(board, "#profile-detail").count("has frozen"),
            text(editor, ".page-header").count("Frozen"),
        ]

    Watch.objects.create(profile=profile)
    assert badges(pages) == [0, 0, 0]
    Watch.objects.update(frozen_at=timezone.now())
    assert badges(pages) == [1, 1, 1]
    assert badges(Pages(admin)) == [0, 0, 0]


def test_a_built_in_offers_no_restore(pages, owner):
    own = profile_customise(owner, Profile.objects.get(slug="coder"))
    assert "Restore" in text(pages.get("profile_versions", own.pk), ".rows")
    profile_delete(owner, own)
    built_in = Profile.objects.get(slug="coder")
    assert built_in.versions.count() > 1
    assert "Restore" not in text(pages.get("profile_versions", built_in.pk), ".rows")
    assert pages.get("profile_restore", built_in.pk, 1).status_code == 409


def test_a_diff_speaks_in_the_forms_labels_and_words(pages, owner, profile):
    values = {
        "default_agent": "codex",
        "reasoning_effort": "high",
        "memory_policy": {"allow_personal": True},
        "require_review": True,
        "script_allowlist": [],
    }
    profile_update(owner, profile, values)
    response = pages.get("profile_versions", profile.pk, old=1, new=2)
    shown = html(response).select(".diff :is(.diff-name, del, ins)")
    lines = [each.text for each in shown]
    assert {tuple(lines[start : start + 3]) for start in range(0, len(lines), 3)} == {
        ("Default agent", "Claude Code", "Codex"),
        ("Default reasoning effort", "Inherit", "High"),
        ("Memory policy", "Allow personal: Off", "Allow personal: On"),
        ("Require review", "Off", "On"),
        ("Script allowlist", "Every script", "None"),
    }


def test_a_setting_newer_than_a_snapshot_counts_as_its_default():
    assert settings_diff({}, Profile().values(SETTINGS)) == []


def test_no_setting_hides_behind_anothers_label():
    before, after = dict.fromkeys(SETTINGS, "a"), dict.fromkeys(SETTINGS, "b")
    assert len(settings_diff(before, after)) == len(SETTINGS)
