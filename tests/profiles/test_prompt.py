import pytest
from django.core.exceptions import ValidationError

from agentsettings.common.errors import Conflict
from governor.protocol.outcomes import Outcome
from governor.runner.checkout import matches
from governor.runs.models import Run
from governor.runs.reports import run_finish
from profiles.formats.importing import import_files
from profiles.formats.sources import SourceFile
from profiles.prompt.templates import MOST_INSERTED, expand
from profiles.services.library import preset_delete, preset_put
from profiles.views.previews import preview_context
from tests.support.cast import launch, make_profile
from tests.support.pages import html, text


def test_a_template_is_filled_in_once_and_says_what_is_missing():
    fragments = {"A": "{B}", "B": "b", "memory/2026-02-01": "new", "memory/2026-01-01": "old"}
    filled = expand('{A} {MEMORY_LATEST} {"k": 1} {A.x} {} {GONE}', fragments)
    assert filled.text == '{B} new {"k": 1} {A.x} {} {GONE}'
    assert filled.warnings == [
        "No fragment has the name, so the instructions keep {GONE} as written."
    ]


def test_an_expansion_is_bounded():
    filled = expand("{A}{A}", {"A": "x" * MOST_INSERTED})
    assert filled.text.lstrip("x") == "{A}"
    assert filled.warnings


def test_the_prompt_view_saves_a_version_that_can_be_undone(pages, profile):
    typed = {
        "instructions": "Be {TONE}.",
        "instructions_are_template": "on",
        "fragments_name": ["TONE"],
        "fragments_text": ["brief"],
        "actions_label": ["Ship"],
        "actions_prompt": ["Ship it."],
        "actions_profile": [],
    }
    preview = pages.post("profile_preview", profile.pk, base_prompt="native", **typed)
    assert "Be brief." in text(preview, "pre")
    opened = pages.get("profile_prompt", profile.pk)
    assert pages.submit(opened, **typed).status_code == 302
    profile.refresh_from_db()
    assert profile.fragments == {"TONE": "brief"}
    assert profile.actions == [{"label": "Ship", "prompt": "Ship it."}]

    pages.submit(pages.get("profile_restore", profile.pk, 1))
    profile.refresh_from_db()
    assert (profile.version, profile.fragments, profile.actions) == (3, {}, [])


def test_a_preset_must_exist_and_stays_while_in_use(owner):
    base = {"base_prompt": "preset", "base_prompt_preset": "Terse"}
    with pytest.raises(ValidationError, match="no prompt preset"):
        make_profile(owner, **base)
    preset = preset_put(owner, "Terse", "Be terse.")
    profile = make_profile(owner, **base)
    assert launch(owner, profile).run.plan["base_prompt"] == "Be terse."
    with pytest.raises(Conflict):
        preset_delete(owner, preset.pk)
    preset.delete()
    with pytest.raises(ValidationError, match="no prompt preset"):
        launch(owner, profile)


def test_a_preset_adds_to_the_clis_prompt_until_an_admin_says_otherwise(pages, owner):
    def prompts():
        plan = launch(owner, profile).run.plan
        return plan["base_prompt"], plan["system_prompt"].startswith("Be terse.\n\nA cat.")

    checkout = [SourceFile("AGENTS.md", b"Be terse.")]
    import_files(owner, checkout, dry_run=False)
    base = {"base_prompt": "preset", "base_prompt_preset": "AGENTS.md"}
    profile = make_profile(owner, persona="A cat.", **base)
    assert prompts() == ("", True)
    assert [part.title for part in preview_context(profile, {})["prompt_parts"]][:1] == ["Preset"]

    older = b'{"format_version": 1, "name": "AGENTS.md", "text": "Be terse."}'
    files = [SourceFile("presets/a/preset.agentsettings.json", older)]
    assert import_files(owner, files, dry_run=False)[0].status == "unchanged"

    opened = pages.get("prompt_preset_edit", owner.workspace.presets.get().pk)
    pages.submit(opened, "form:has(#id_text)", keeps_cli_prompt=None)
    import_files(owner, checkout, dry_run=False)
    assert prompts() == ("Be terse.", False)


def test_globs_stay_in_the_project(owner, tmp_path):
    (tmp_path / "project/docs").mkdir(parents=True)
    (tmp_path / "project/docs/a.md").touch()
    (tmp_path / "outside.txt").touch()
    (tmp_path / "project/link").symlink_to(tmp_path)
    globs = ["**/*.md", "docs", "*.md", "../*.txt", "link/*.txt", "**/*.txt"]
    assert [glob for glob in globs if matches(glob, tmp_path / "project")] == ["**/*.md", "docs"]
    with pytest.raises(ValidationError, match="inside the project"):
        make_profile(owner, actions=[{"label": "A", "prompt": "B", "if_file": "../x"}])


def test_a_themed_run_page_offers_the_actions_whose_files_match(pages, owner):
    actions = [
        {"label": "Plan", "prompt": "Plan.", "unless_file": "PLAN.md"},
        {"label": "Build", "prompt": "Build.", "if_file": "PLAN.md", "profile": "coder"},
    ]
    run = launch(owner, make_profile(owner, actions=actions, theme="nord")).run
    run_finish(run, owner.user.email, Outcome("succeeded", matched_globs=["PLAN.md"]))
    page = pages.get("run", run.pk)
    assert text(page, "#run-actions button") == "Build"
    assert html(page).select_one("[data-theme=nord]")
    assert pages.post("run_action", run.pk, 1).status_code == 409
    pages.post("run_action", run.pk, 2)
    queued = Run.objects.get(status="queued")
    assert (queued.profile.slug, queued.thread) == ("coder", run.pk)
