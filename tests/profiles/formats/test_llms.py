import io

import pytest
from PIL import Image

from profiles.formats.exporting import WRITERS
from profiles.services.editing import profile_duplicate, profile_update
from tests.support.foreign_profiles import (
    CONFIG,
    LLMS,
    bring,
    exported,
    scout,
)


def test_an_llms_folder_becomes_a_profile_and_goes_back_whole(owner):
    picture = io.BytesIO()
    Image.new("RGB", (4, 4), "red").save(picture, "JPEG")
    files = LLMS | {"avatar.jpg": picture.getvalue(), "notes.txt": "x"}
    [item] = bring(owner, files)
    profile = scout()
    assert profile.fragments == {"ROLE": LLMS["ROLE.md"], "memory/2026-01-02": "North.\n"}
    assert profile.actions == [
        {"label": "Go", "prompt": "Go", "profile": "coder", "unless_file": "GO.md"}
    ]
    assert (profile.unmapped_model, profile.avatar_kind) == ("Some Model 9", "image")
    assert {
        "Tools not carried over: calc.",
        "Files not carried over: notes.txt.",
        "Not carried over: mood, theme (mauve).",
    } <= set(item.notes)
    assert bring(owner, files)[0].status == "unchanged"
    assert exported("llms") == CONFIG
    assert exported("llms", profile_duplicate(owner, profile))["mood"] == "calm"
    assert "scout/avatar.png" in WRITERS["llms"](profile).files


@pytest.mark.parametrize(
    ("config", "natives", "allowlist", "skills"),
    [
        ({}, ["read", "edit", "shell", "web"], ["supacloud.*", "supacloud.read.*"], None),
        ({"onlyTools": []}, [], ["supacloud.*"], []),
        ({"onlyTools": ["search_files", "run_python", "skill"]}, [], ["supacloud.*"], None),
        ({"onlyTools": ["run_bash", "skill"], "onlySkills": ["*"]}, ["shell"], ["supacloud.*"], []),
    ],
)
def test_llms_access_never_widens(owner, config, natives, allowlist, skills):
    bring(owner, {"config.json": config, "SYSTEM.md": "Look."})
    profile = scout()
    assert (profile.native_tools, profile.capability_allowlist) == (natives, allowlist)
    assert profile.visible_skills == skills


def test_listed_actions_are_exported_as_an_object(owner):
    actions = [{"label": "Go", "prompt": "Do it", "condition": {"file": "GO.md"}}]
    bring(owner, LLMS | {"config.json": {"actions": actions}})
    condition = {"type": "file", "glob": "GO.md", "exists": True}
    assert exported("llms")["actions"] == {"Go": {"message": "Do it", "condition": condition}}


def test_a_prompt_that_llms_does_not_inject_is_set_aside(owner):
    bring(owner, {"config.json": {"injectPrompt": False}, "SYSTEM.md": "Look."})
    assert scout().instructions == ""
    assert WRITERS["llms"](scout()).files["scout/SYSTEM.md"] == b"Look."


@pytest.mark.parametrize("config", ["{}", '{"model": "x"}', "{ // Ours"])
def test_another_programs_config_does_not_swallow_its_folder(owner, config):
    files = {"config.json": config, "agents/a.md": "---\nname: scout\n---\nLook."}
    assert [item.status for item in bring(owner, files)] == ["failed", "created"]


@pytest.mark.parametrize("config", [{"name": "Scout"}, {"enabled": True}])
def test_importing_again_leaves_a_disabled_profile_disabled(owner, config):
    files = {"config.json": config, "SYSTEM.md": "Look."}
    bring(owner, files)
    profile_update(owner, scout(), {"enabled": False})
    for prompt in ("Look again.", "And again."):
        [item] = bring(owner, files | {"SYSTEM.md": prompt})
        assert (scout().enabled, scout().instructions) == (False, prompt)
        assert "It was disabled here, and stays so." in item.notes


def test_a_profile_that_its_file_disabled_is_enabled_by_its_file(owner):
    for enabled in (False, True):
        bring(owner, {"config.json": {"enabled": enabled}, "SYSTEM.md": "Look."})
        assert scout().enabled is enabled
