import io
import zipfile

import pytest
import skills_ref
import yaml

from agentsettings.web.rendering import zip_download
from capabilities.models import Skill
from capabilities.skills.services import skill_create, skill_update, skill_values, skills_of
from profiles.formats.exporting import export
from profiles.formats.importing import import_files
from profiles.formats.sources import SourceFile
from profiles.services.editing import profile_create
from profiles.services.lifecycle import profile_promote

SKILL = "---\nname: triage\ndescription: Use when: tests fail\n---\n\nRead the log.\n"


def bring(actor, files):
    sources = [SourceFile(p, c.encode() if isinstance(c, str) else c) for p, c in files.items()]
    return import_files(actor, sources, dry_run=False)


@pytest.mark.parametrize("text", [SKILL, "\ufeff" + SKILL.replace("\n", "\r\n"), "\n" + SKILL])
def test_a_skill_imports_however_it_was_saved(owner, text):
    [item] = bring(owner, {"x/skill.md": text})
    skill = Skill.objects.get(name="triage")
    assert (item.kind, item.status, item.notes) == ("skill", "created", [])
    assert (skill.description, skill.instructions) == ("Use when: tests fail", "Read the log.")


@pytest.mark.parametrize(
    ("clean", "marked", "says"),
    [
        ("description:", "\x1b[1mdescription:", "terminal colour codes"),
        ("---\nname", "\x1b[32m---\x1b[0m\nname", "terminal colour codes"),
        ("description:", "\u200bhooks: x\ndescription:", "invisible character"),
        ("description:", "hooks\ufeff: x\ndescription:", "invisible character"),
    ],
)
def test_a_key_is_never_hidden_by_what_cannot_be_seen(owner, clean, marked, says):
    [item] = bring(owner, {"x/SKILL.md": SKILL.replace(clean, marked)})
    assert (item.status, says in item.notes[0]) == ("failed", True)


def held(actor, name="triage"):
    files = skills_of(actor.workspace).get(name=name).files.defer(None)
    return {file.path: (bytes(file.content), file.executable) for file in files}


@pytest.mark.parametrize("form", ["skills", "native"])
def test_a_folder_comes_back_whole_from_each_export(owner, outsider, api, form):
    keys = """license: "MIT: see LICENSE"
allowed-tools: [Read, "Bash(git:*)"]
user-invocable: false
metadata: {version: "1.10", author: Zoë, needs: {bins: [jq], always: true}}
name:"""
    files = {
        "scripts/go": (b"echo\r\n", True),
        "scripts/lib.py": (b"#!/usr/bin/python", False),
        "assets/é 100%.ttf": (bytes(range(256)), False),
        "assets/starter.zip": (zip_download({"a": b"a"}, filename="").content, False),
        ".env.local.example": (b"A=", False),
        "example.env": (b"A=", False),
        "vendor/public.key": (b"A", False),
        "AGENTS.md": ("\ufeffhi".encode("utf-16"), False),
        ".gitignore": (b"", False),
    }
    sources = [SourceFile(f"t/{path}", *file) for path, file in files.items()]
    document = SourceFile("t/SKILL.md", SKILL.replace("name:", keys).encode())
    [item] = import_files(owner, [document, *sources], dry_run=False)
    assert item.losses == [
        "Its allowed-tools approve nothing here. The profile and the rules decide."
    ]
    assert held(owner) == files
    lead = profile_create(owner, {"name": "Lead", "visible_skills": ["triage"]})
    profile_promote(owner, lead)
    skill = skill_update(owner, "triage", project="default", profile="lead")

    if form == "skills":
        exported = {"t.zip": api.get("/skills/triage/export").getvalue()}
        written = zipfile.ZipFile(io.BytesIO(exported["t.zip"])).read("triage/SKILL.md").decode()
        theirs = yaml.safe_load(written.split("---")[1])
        assert (theirs["user-invocable"], theirs["metadata"]["version"]) == (False, "1.10")
        [item] = bring(outsider, exported)
        assert (item.status, item.notes) == ("failed", ["profile: There is no profile “lead”."])
        profile_create(outsider, {"name": "Lead"})
    else:
        exported = export(owner, "native").files
        preview = import_files(outsider, map(SourceFile, exported, exported.values()), dry_run=True)
        assert [item.name for item in preview if item.status == "failed"] == []
        assert "No skill is named" not in str(preview)
    assert {item.status for item in bring(owner, exported)} == {"unchanged"}
    bring(outsider, exported)
    assert held(outsider) == files
    assert skill_values(skills_of(outsider.workspace).get(name="triage")) == skill_values(skill)


def test_importing_again_replaces_the_files_unless_the_document_came_alone(owner):
    bring(owner, {"t/SKILL.md": SKILL, "t/a": "#!/bin/sh", "t/b": "1", "t/c": "1"})
    skill_update(owner, "triage", project="default")
    [item] = bring(owner, {"t/SKILL.md": SKILL, "t/a": "ls", "t/b": "1", "t/c/d": "1"})
    assert item.notes == ["Adds files: c/d.", "Changes files: a.", "Removes files: c."]
    assert bring(owner, {"SKILL.md": SKILL})[0].status == "unchanged"
    assert held(owner) == {"a": (b"ls", True), "b": (b"1", False), "c/d": (b"1", False)}
    assert Skill.objects.get(name="triage").project.name == "default"


def test_litter_credentials_and_other_skills_stay_out_of_a_folder(owner):
    stays = dict.fromkeys([".DS_Store", "__pycache__/a.pyc", ".env", ".env.example", "in/b"], "A=1")
    inner = SKILL.replace("triage", "inner")
    files = {"SKILL.md": SKILL, "in/SKILL.md": inner, **stays}
    outer, _ = bring(owner, {f"t/{path}": content for path, content in files.items()})
    assert (list(held(owner)), list(held(owner, "inner"))) == ([".env.example"], ["b"])
    assert [note.rpartition(": ")[2] for note in outer.losses] == ["in/SKILL.md.", ".env."]


@pytest.mark.parametrize("paths", [["../x"], ["a", "A"], ["é", "e\u0301"], ["a\x1b"]])
def test_a_folder_with_a_bad_path_is_not_saved_at_all(owner, paths):
    items = bring(owner, {"t/SKILL.md": SKILL, **{f"t/{path}": "" for path in paths}})
    assert (items[0].status, Skill.objects.filter(name="triage").exists()) == ("failed", False)


def test_the_folder_and_first_paragraph_stand_in_for_front_matter(owner):
    items = bring(owner, {"e/SKILL.md": "", "My Notes/SKILL.md": "# T\n\nFor notes.\n\nMore."})
    assert Skill.objects.get(name="my-notes").description == "For notes."
    assert {item.status for item in items} == {"created", "skipped"}


@pytest.mark.parametrize("key", ["disable-model-invocation: true", "disallowed-tools: Bash"])
def test_a_skill_with_a_limit_that_cannot_be_kept_arrives_disabled(owner, key):
    bring(owner, {"SKILL.md": SKILL.replace("name:", f"{key}\nname:")})
    assert not Skill.objects.get(name="triage").enabled


def test_importing_again_keeps_an_admins_choices(owner):
    bring(owner, {"SKILL.md": SKILL})
    skill_update(owner, "triage", enabled=False)
    [item] = bring(owner, {"SKILL.md": SKILL + "Twice."})
    assert (item.status, item.notes) == ("updated", ["Replaces instructions."])
    assert not Skill.objects.get(name="triage").enabled


def test_a_namesake_does_not_replace_a_built_in_skill(owner):
    [item] = bring(owner, {"SKILL.md": SKILL.replace("triage", "writing-tests")})
    assert (item.name, item.status) == ("writing-tests-imported", "created")


def test_an_export_is_valid_and_imports_as_it_was(owner, outsider, api, tmp_path):
    odd = 'Use when: "tests" fail ----- # 日本語 🙂 \\'
    skill_create(owner, name="a_b", label="---", description=odd, instructions="---\nx\n---")
    skill_create(owner, name="a-b", description="no", agent_targets=["codex"], enabled=False)
    skill_create(owner, name="1--")
    exported = api.get("/skills.zip").getvalue()
    zipfile.ZipFile(io.BytesIO(exported)).extractall(tmp_path)
    assert [skills_ref.validate(folder) for folder in tmp_path.iterdir()] == [[]] * 8
    assert odd in {skills_ref.read_properties(folder).description for folder in tmp_path.iterdir()}

    assert {item.status for item in bring(owner, {"skills.zip": exported})} == {"unchanged"}
    bring(outsider, {"skills.zip": exported})
    fields = ["name", "label", "description", "instructions", "agent_targets", "enabled"]
    ours, theirs = (
        list(skills_of(actor.workspace).exclude(name="1--").values(*fields))
        for actor in (owner, outsider)
    )
    assert theirs == ours


def test_a_link_that_git_checked_out_as_text_is_not_a_skill(owner):
    [item] = bring(owner, {"triage/SKILL.md": "../../shared/triage/SKILL.md"})
    assert (item.status, "only a path" in item.notes[0]) == ("failed", True)
