import io
import json
import zipfile

import pytest
from django.core.exceptions import ValidationError
from PIL import Image

from profiles.formats.exporting import WRITERS
from profiles.formats.importing import import_files
from profiles.formats.reading import Destination, Source
from profiles.formats.sources import SourceFile
from profiles.formats.tauritavern import reader as tauritavern
from profiles.models import SETTINGS, Profile
from profiles.services.editing import profile_create, profile_duplicate, profile_update

CONFIG = {
    "name": "Scout",
    "model": "Some Model 9",
    "theme": "mauve",
    "onlyTools": ["read_text_file", "calc", "skill"],
    "onlySkills": ["maps"],
    "actions": {"Go": {"profile": "coder", "condition": {"type": "file", "glob": "GO.md"}}},
    "mood": "calm",
}
LLMS = {
    "config.json": CONFIG,
    "SYSTEM.template": "{ROLE}\n{MEMORY_LATEST}\n",
    "ROLE.md": "Look — then report.\n",
    "memory/2026-01-02.md": "North.\n",
}
MANIFEST = {
    "description": "Looks around.",
    "tools": ["read", "code_find"],
    "systemPrompt": "custom",
    "instructionScopes": ["project"],
    "model": "openai/gpt-5.5",
    "thinking": "xhigh",
}
SUPI = {"profile.json": MANIFEST, "SYSTEM.md": "Look.\nReport.\n"}
TAVERN = {
    "schemaVersion": 2,
    "kind": "tauritavern.agentProfile",
    "id": "scout",
    "displayName": "Scout",
    "preset": {"mode": "ref", "ref": {"apiId": "openai", "name": "Terse"}},
    "model": {"mode": "connectionRef", "connectionRef": "my-laptop", "modelId": "local-7b"},
    "run": {"presentation": "background", "modelRetry": {"maxRetries": 2, "intervalMs": 500}},
    "delegation": {"canDelegate": True, "callable": True, "allowAsSubagent": True},
    "instructions": {"agentSystemPrompt": "Look."},
    "tools": {
        "allow": [
            "agent.delegate",
            "skill.read",
            "workspace.write_file",
            "workspace.finish",
            "dice.roll",
        ],
        "maxRounds": 12,
        "maxCallsPerTool": {"dice.roll": 2},
    },
    "skills": {"visible": ["*"], "deny": ["maps"]},
    "workspace": {"visibleRoots": ["output", "plan"], "writableRoots": ["output"]},
    "plan": {"mode": "none"},
    "output": {
        "artifacts": [
            {"id": "a", "path": "output/a.md", "kind": "markdown", "target": "messageBody"}
        ]
    },
}
FOLDERS = {"llms": LLMS, "supi": SUPI, "tauritavern": {"scout.agent-profile.json": TAVERN}}


def encoded(content):
    content = json.dumps(content, indent=1) if isinstance(content, dict) else content
    return content.encode() if isinstance(content, str) else content


def bring(actor, files, folder="scout/"):
    sources = [SourceFile(folder + path, encoded(content)) for path, content in files.items()]
    return import_files(actor, sources, dry_run=False)


def scout():
    return Profile.objects.get(slug="scout")


def exported(format_name, profile=None):
    files = WRITERS[format_name](profile or scout()).files
    return next(json.loads(data) for path, data in files.items() if path.endswith(".json"))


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


def test_a_supi_directory_becomes_a_profile_and_goes_back_whole(owner):
    bring(owner, SUPI)
    profile = scout()
    assert (profile.default_agent, profile.fixed_model) == ("codex", "gpt-5.5")
    assert (profile.native_tools, profile.visible_skills) == (["read"], [])
    assert (profile.custom_base_prompt, profile.reasoning_effort) == ("Look.\nReport.", "high")
    assert exported("supi") == MANIFEST


def test_a_partial_manifest_changes_only_its_keys(owner):
    bring(owner, SUPI)
    bring(owner, {"profile.json": {"timeoutMinutes": 5}})
    assert (scout().native_tools, scout().timeout_minutes) == (["read"], 5)
    assert exported("supi") == MANIFEST | {"timeoutMinutes": 5}


def test_a_partial_manifest_alone_gets_no_tools(owner):
    statuses = [bring(owner, {"profile.json": {"thinking": "low"}})[0].status for _ in range(2)]
    assert statuses == ["created", "unchanged"]
    assert (scout().native_tools, scout().capability_allowlist) == ([], ["supacloud.*"])
    assert exported("supi") == {"thinking": "low"}


def test_a_tauritavern_profile_becomes_one_that_cannot_delegate(owner):
    [item] = bring(owner, FOLDERS["tauritavern"])
    profile = scout()
    assert (profile.native_tools, profile.capability_allowlist) == ([], ["supacloud.*"])
    assert (profile.can_delegate, profile.allow_as_subagent) == (False, False)
    assert (profile.max_turns, profile.unmapped_model) == (12, "local-7b")
    assert profile.retry_policy == {"attempts": 3, "interval_seconds": 0.5}
    assert [profile.file_roots[r] for r in ("output", "plan", "persist")] == [
        "writable",
        "visible",
        "hidden",
    ]
    assert "cannot delegate" in " ".join(item.notes)
    assert "tools.maxCallsPerTool.dice.roll" in " ".join(item.notes)

    back = exported("tauritavern")
    assert back["model"] == {"mode": "requiresConfiguration"}
    assert "my-laptop" not in json.dumps([back, profile.foreign])
    for section in ("preset", "run", "delegation", "tools", "skills", "workspace"):
        assert {key: back[section][key] for key in TAVERN[section]} == TAVERN[section]


def test_delegation_is_kept_when_asked_and_an_edit_takes_its_tools_away(owner):
    source = Source(SourceFile("scout.json", encoded(TAVERN)))
    [draft] = tauritavern.read(source, Destination(owner, keep_subagents_callable=True))
    draft.save()
    assert (scout().can_delegate, scout().allow_as_subagent) == (True, True)
    assert scout().capability_allowlist == ["agent.delegate"]
    profile_update(owner, scout(), {"can_delegate": False, "allow_as_subagent": False})
    back = exported("tauritavern")
    assert not any(back["delegation"].get(flag) for flag in ("canDelegate", "callable"))
    assert "agent.delegate" not in back["tools"]["allow"]


def test_a_subagent_only_profile_does_not_become_launchable(owner):
    [item] = bring(owner, {"a.json": TAVERN | {"run": {"directRunnable": False}}})
    assert (item.status, scout().enabled) == ("created", False)
    assert exported("tauritavern")["run"]["directRunnable"] is False


def test_schema_4_in_a_card_goes_back_as_schema_2(owner):
    tools = {
        "allow": ["builtin:dice.roll", "builtin:workspace.write_file", "extension/x:y"],
        "externalResultInlineCharLimit": 9,
    }
    newer = TAVERN | {"schemaVersion": 4, "tools": tools, "preset": {"reasoningEffort": "min"}}
    package = {
        "version": 1,
        "items": [{"profile": TAVERN | {"schemaVersion": 5}}, {"profile": newer}],
    }
    card = {"data": {"extensions": {"tauritavern": {"agentProfiles": package}}}}
    assert [item.status for item in bring(owner, {"card.json": card})] == ["failed", "created"]
    assert (scout().reasoning_effort, scout().visible_skills) == ("minimal", [])
    back = exported("tauritavern")
    assert (back["schemaVersion"], back["preset"]) == (2, {"mode": "currentPromptSnapshot"})
    assert back["tools"] == {
        "allow": ["workspace.write_file", "workspace.finish", "dice.roll"],
        "maxRounds": 80,
        "maxCallsPerRun": 80,
    }


def test_tauritavern_is_told_no_skills_by_denial_and_given_nothing_it_would_refuse(owner):
    profile_create(owner, {"name": "Scout", "visible_skills": []})
    assert exported("tauritavern")["skills"]["deny"] == ["*"]
    profile = scout()
    profile.file_roots["output"] = "visible"
    with pytest.raises(ValidationError, match="writable root"):
        exported("tauritavern", profile)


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


@pytest.mark.parametrize("config", ["{}", '{"model": "x"}', "{ // Ours"])
def test_another_programs_config_does_not_swallow_its_folder(owner, config):
    files = {"config.json": config, "agents/a.md": "---\nname: scout\n---\nLook."}
    assert [item.status for item in bring(owner, files)] == ["failed", "created"]


def test_a_partial_manifest_leaves_delegation_alone(owner):
    profile_create(owner, {"name": "Scout", "allow_as_subagent": True, "can_delegate": True})
    [item] = bring(owner, {"profile.json": {"timeoutMinutes": 5}})
    assert (scout().allow_as_subagent, scout().can_delegate) == (True, True)
    assert "cannot delegate" not in " ".join(item.notes)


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
