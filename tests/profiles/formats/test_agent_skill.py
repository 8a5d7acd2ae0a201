import io
import zipfile

import pytest
import skills_ref

from capabilities.models import Skill
from capabilities.skills.services import skill_create, skill_update, skills_of
from profiles.formats.importing import import_files
from profiles.formats.sources import SourceFile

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


def test_what_is_left_behind_is_named(owner):
    text = SKILL.replace("name:", "allowed-tools: Bash\nname:")
    [item] = bring(owner, {"t/SKILL.md": text, "t/scripts/go.py": "", "t/notes.md": "# Notes"})
    assert item.notes[0] == "Not carried over: allowed-tools."
    assert item.notes[1].endswith("left out: notes.md, scripts/go.py.")


def test_the_folder_and_first_paragraph_stand_in_for_front_matter(owner):
    empty, _ = bring(owner, {"e/SKILL.md": "", "My Notes/SKILL.md": "# T\n\nFor notes.\n\nMore."})
    assert Skill.objects.get(name="my-notes").description == "For notes."
    assert empty.status == "skipped"


def test_a_skill_that_models_may_not_invoke_arrives_disabled(owner):
    bring(owner, {"SKILL.md": SKILL.replace("name:", "disable-model-invocation: true\nname:")})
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
    exported = api.get("/skills.zip").content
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
