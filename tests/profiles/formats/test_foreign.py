"""What holds for llms.py, supi and TauriTavern alike."""

import io
import json
import zipfile

import pytest

from profiles.formats.exporting import WRITERS
from profiles.models import SETTINGS
from profiles.services.editing import profile_create, profile_update
from tests.support.foreign_profiles import (
    CONFIG,
    FOLDERS,
    LLMS,
    MANIFEST,
    SUPI,
    TAVERN,
    bring,
    encoded,
    exported,
    scout,
)


@pytest.mark.parametrize("name", FOLDERS)
@pytest.mark.parametrize("top", ["", "scout/", "scout\\"])
def test_a_zip_from_another_system_imports_as_the_clean_folder_did(owner, name, top):
    assert [item.status for item in bring(owner, FOLDERS[name])] == ["created"]
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for path, content in FOLDERS[name].items():
            writer.writestr(top + path, b"\xef\xbb\xbf" + encoded(content).replace(b"\n", b"\r\n"))
            writer.writestr(f"__MACOSX/{top}._{path}", b"\0\5")
    [item] = bring(owner, {"scout.zip": archive.getvalue()}, folder="")
    assert (item.name, item.status) == ("scout", "unchanged")


@pytest.mark.parametrize("name", FOLDERS)
def test_an_export_imports_elsewhere_as_the_same_profile(owner, outsider, name):
    bring(owner, FOLDERS[name])
    original = scout()
    bring(outsider, WRITERS[name](original).files, folder="")
    compared = SETTINGS.keys() - {"unmapped_model"}
    copy = outsider.workspace.profiles.get(slug="scout")
    assert copy.values(compared) == original.values(compared)


def test_an_edit_wins_over_the_source_and_secrets_are_not_kept(owner):
    bring(owner, LLMS | {"config.json": {"onlyTools": None, "extra": {"apiKey": "sk-1", "n": 1}}})
    assert "sk-1" not in json.dumps(scout().foreign)
    profile_update(owner, scout(), {"native_tools": ["shell"], "visible_skills": []})
    assert exported("llms") == {"onlyTools": ["run_bash"], "onlySkills": [], "extra": {"n": 1}}


@pytest.mark.parametrize(("name", "key"), [("llms", "onlyTools"), ("supi", "tools")])
def test_an_export_leaves_out_tools_that_autonomy_withholds(owner, name, key):
    values = {"name": "Scout", "native_tools": ["shell"], "visible_skills": []}
    profile_create(owner, values | {"autonomy_level": "observe"})
    assert exported(name)[key] == []


def test_a_model_chosen_here_survives_another_import(owner):
    bring(owner, LLMS)
    chosen = {"model_policy": "fixed", "fixed_model": "claude-opus-5", "unmapped_model": ""}
    profile_update(owner, scout(), chosen)
    assert bring(owner, LLMS)[0].status == "unchanged"
    assert scout().values(chosen) == chosen
    assert exported("llms")["model"] == "claude-opus-5"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (LLMS | {"config.json": '{"name": '}, "Invalid JSON at line 1"),
        (LLMS | {"config.json": {"onlyTools": "calc"}}, "onlyTools"),
        (LLMS | {"config.json": {"name": "a", "x": "y" * 300_000}}, "over 256 KB"),
        (LLMS | {"ROLE.md": b"\xff"}, "ROLE.md: The file is not UTF-8"),
        ({"config.json": CONFIG}, "no SYSTEM.md"),
        (SUPI | {"profile.json": MANIFEST | {"tool": []}}, "'tool' was unexpected"),
        ({"profile.json": MANIFEST}, "SYSTEM.md is missing"),
        ({"a.json": TAVERN | {"tools": {}}}, "tools: 'allow' is a required"),
    ],
)
def test_a_broken_profile_fails_alone(owner, files, cause):
    files = {f"bad/{path}": content for path, content in files.items()}
    items = bring(owner, files | {f"scout/{path}": c for path, c in SUPI.items()}, folder="")
    [failed] = [item for item in items if item.status != "created"]
    assert (failed.status, failed.path[:4], len(items)) == ("failed", "bad/", 2)
    assert cause in failed.notes[0]


@pytest.mark.parametrize("name", [*FOLDERS, "claude-agent"])
def test_an_export_imported_over_its_profile_does_not_repeat_the_prompt(owner, name):
    prompt = {"persona": "Be brief.", "instructions": "Look.\n\nReport."}
    profile_create(owner, {"name": "Scout", **prompt})
    [item] = bring(owner, WRITERS[name](scout()).files, folder="")
    assert item.status == "updated"
    assert (scout().values(prompt), scout().base_prompt) == (prompt, "native")


@pytest.mark.parametrize("name", FOLDERS)
def test_the_case_of_a_suffix_does_not_matter(owner, name):
    files = {path.replace(".json", ".JSON"): content for path, content in FOLDERS[name].items()}
    assert [item.status for item in bring(owner, files)] == ["created"]
