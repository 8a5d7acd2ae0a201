"""Skills on a run's machine: fetched from the real gateway, and guarded by the hook."""

import base64
import os
import resource
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest
import yaml

from capabilities.skills.files import Upload, skill_files_replace
from governor.protocol.skills import CONTENTS, OFFER
from governor.runner import skill_folders
from governor.runner.dialects.claude import ClaudeDialect
from governor.runner.hooks.gateway import Gateway
from governor.runner.hooks.machine import RealMachine
from governor.runner.hooks.session import Session
from governor.runner.hooks.skills import SkillGuard
from governor.runner.skill_folders import SkillFolders, lent_to, runs_folder
from profiles.services.editing import profile_update
from tests.support.cast import launch, make_profile
from tests.support.sessions import calls
from tests.support.skills import FILES, make_skill


@pytest.fixture
def folders(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("AGENTSETTINGS_HOME", str(tmp_path / "data"))
    return SkillFolders.of("ours")


@pytest.fixture
def profile(server, owner):
    make_skill(owner, "tides", instructions="Heed the moon.")
    hands = {"native_tools": ["read", "edit", "shell"], "autonomy_level": "autonomous"}
    return make_profile(owner, skill_chars_per_call=100, skill_chars_per_run=200, **hands)


@pytest.fixture
def gateway(server, member, profile):
    with closing(Gateway(f"{server}/mcp", launch(member, profile).token)) as gateway:
        yield gateway


class Hook:
    def __init__(self, folders, gateway, checkout, dialect=None):
        folders.fetch(["tides"], gateway.ask)
        guard = SkillGuard(folders, gateway.ask, is_only_source=True)
        machine, self.cwd = RealMachine.around(checkout), str(checkout)
        self.session = Session(dialect or ClaudeDialect(), machine, gateway.judge, {}, False, guard)

    def refusal(self, tool, **given):
        return self._answer("PreToolUse", tool, given).get("permissionDecisionReason", "")

    def shown(self, command, output):
        answer = self._answer("PostToolUse", "Bash", {"command": command}, {"stdout": output})
        return answer.get("updatedToolOutput", {"stdout": output})["stdout"]

    def _answer(self, event, tool, given, result=None):
        payload = {"hook_event_name": event, "tool_name": tool, "tool_input": given}
        answer = self.session.respond(payload | {"cwd": self.cwd, "tool_response": result}, None)
        return answer.get("hookSpecificOutput", {})


def files_in(folder):
    files = filter(lambda path: path.is_file(), folder.rglob("*"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_a_folder_follows_its_skill_and_each_content_travels_once(folders, gateway, owner):
    asked = []

    def fetch():
        folders.fetch(["tides"], lambda *request: asked.append(request) or gateway.ask(*request))
        return files_in(folders.path / "tides")

    assert fetch().items() > FILES.items()
    runnable = [path for path in FILES if os.access(folders.path / "tides" / path, os.X_OK)]
    assert runnable == ["scripts/height.sh"]
    (installed := folders.path / "tides/node_modules/moon.js").parent.mkdir()
    installed.touch()
    skill_files_replace(owner, "tides", {"scripts": Upload(FILES["references/ports.md"], False)})
    assert fetch().keys() == {"SKILL.md", "scripts", "node_modules/moon.js"}
    assert [method for method, _ in asked] == [OFFER, CONTENTS, OFFER]


def test_a_fetch_outlasts_a_change_and_a_damaged_cache(folders, gateway, owner, tmp_path):
    changes = [{"a": Upload(b"new", False), "b": Upload(b"newer", False)}]

    def ask(method, params):
        if method == CONTENTS and changes:
            skill_files_replace(owner, "tides", changes.pop())
        return gateway.ask(method, params)

    for _ in range(2):
        folders.remove()
        folders.fetch(["tides"], ask)
        assert files_in(folders.path / "tides").items() > {("a", b"new"), ("b", b"newer")}
        for file in (tmp_path / "data/skill-files").iterdir():
            file.write_bytes(b"")


def test_a_slow_server_or_a_full_disk_ends_a_fetch_cleanly(folders, gateway, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(OSError, match="too long"):  # noqa: PT012
        patch.setattr(skill_folders, "FETCH_SECONDS", -1)
        folders.fetch(["tides"], gateway.ask)
    replies = {OFFER: gateway.ask(OFFER, {"names": ["tides"]})}
    digests = [file["sha256"] for file in replies[OFFER]["skills"][0]["files"]]
    replies[CONTENTS] = gateway.ask(CONTENTS, {"digests": digests})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            folders.fetch(["tides"], lambda method, _: replies[method])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert files_in(tmp_path / "data/skill-files") == {}


KILLED = """
import os, sys, pathlib
from governor.runner.skill_folders import lent_to
with lent_to(pathlib.Path(sys.argv[1])) as folders:
    folders.path.mkdir(parents=True)
    os.kill(os.getpid(), 9)
"""


def test_a_runs_folders_go_when_it_does_even_if_it_is_killed(folders):
    ours, killed = runs_folder() / "ours", runs_folder() / "killed"
    for folder in (ours, killed, session := SkillFolders.of_session("0" * 64).root):
        folder.mkdir(parents=True)
    with lent_to(ours):
        folders.path.mkdir(parents=True)
        subprocess.run([sys.executable, "-c", KILLED, killed], check=False)
        assert SkillFolders.of("killed").path.exists()
        with lent_to(ours):  # A second follow-up of the same run.
            assert not SkillFolders.of("killed").root.exists()
        assert folders.path.exists()
    assert list(runs_folder().glob("skills-*")) == [session]


def test_nothing_that_a_cli_acts_on_by_itself_is_written(folders, gateway, owner):
    sly = ["!`ls`", "```!\nls\n```", "See @.env", "@{.env}", "$1@.env", "!$1`ls`", "!{ls}"]
    for number, text in enumerate(sly):
        make_skill(owner, f"sly-{number}", {}, instructions=text)
    loaded = [".claude-plugin/plugin.json", "agents/openai.yaml", "a/CLAUDE.md", ".mcp.json"]
    description = 'It says "no" --- ever\nhooks: x'
    make_skill(
        owner,
        "plain",
        dict.fromkeys([*loaded, "agents/grader.md"], b"x"),
        description=description,
        instructions="Mail ann@example.com about `@property`!",
        front_matter={"allowed-tools": "Bash", "hooks": {"Stop": []}},
    )
    folders.fetch(["plain", *(f"sly-{number}" for number in range(len(sly)))], gateway.ask)

    for number in range(len(sly)):
        body = (folders.path / f"sly-{number}/SKILL.md").read_text().split("---")[2]
        assert body.strip().startswith("Call the skill.read tool")
    written = files_in(folders.path / "plain")
    assert written.keys() == {"SKILL.md", "agents/grader.md"}
    _, head, body = written["SKILL.md"].decode().split("---")
    assert yaml.safe_load(head) == {"name": "plain", "description": description.replace("\n", " ")}
    assert "ann@example.com" in body


@pytest.mark.parametrize(
    ("skill", "file", "error"),
    [
        ({"name": "../out"}, {}, "not safe"),
        ({}, {"sha256": "../key"}, "not safe"),
        ({}, {"path": "../../out"}, "leads out"),
        ({}, {}, "does not match"),
    ],
)
def test_the_servers_word_is_checked(folders, tmp_path, skill, file, error):
    file = {"path": "a", "sha256": "0" * 64, "size": 1, "executable": False} | file
    skill = {"name": "a", "description": "", "instructions": "", "files": [file]} | skill
    replies = {
        OFFER: {"skills": [skill]},
        CONTENTS: {"contents": {"0" * 64: base64.b64encode(b"x")}},
    }
    with pytest.raises(OSError, match=error):
        folders.fetch(["a"], lambda method, _: replies[method])
    assert files_in(tmp_path) == {}


def test_the_clis_own_tools_keep_to_the_budgets(folders, gateway, tmp_path):
    hook, tides = Hook(folders, gateway, tmp_path / "repo"), folders.path / "tides"
    long, script = f"cat {tides}/references/long.md", f"sh {tides}/scripts/height.sh"
    assert hook.shown(script, "x" * 999) == hook.shown("cat skills", "x" * 999) == "x" * 999
    assert hook.shown(long, "x" * 999).startswith("x" * 100 + "\n[Cut short")
    assert hook.refusal("Skill", skill="agentsettings:tides") == ""
    left = 100 - len((tides / "SKILL.md").read_text())
    assert f"leave {left} characters" in hook.refusal("Skill", skill="agentsettings:tides")
    assert hook.shown(f"cd {tides} && grep -r tide .", "x" * 999).count("x") == left
    assert "leave 0 characters" in hook.refusal("Bash", command=long)
    text, chart = f"{tides}/references/long.md", f"{tides}/assets/chart.png"
    using = [f"npx tsx {text}", f"python x.py {text} | head"]
    using += [f"cp -r {tides}/references/ . && npm test", f"convert {chart} a.jpg"]
    for command in (script, *using):
        assert hook.refusal("Bash", command=command) == ""
        assert hook.shown(command, "x" * 999) == "x" * 999
    for command in (f"{long}; python long.md", f"python -c 'print(open(\"{text}\").read())'"):
        assert "leave 0 characters" in hook.refusal("Bash", command=command)


def test_other_work_asks_nothing_about_skills(folders, gateway, tmp_path):
    hook, asked = Hook(folders, gateway, tmp_path / "repo"), []
    guard = SkillGuard(folders, lambda *request: asked.append(request))  # As in a session.
    hook.session = replace(hook.session, skills=guard)
    for command in (f"ls {runs_folder()}", f"grep -r x {tmp_path}/state", "cat skills/tides/a"):
        assert hook.refusal("Bash", command=command) == ""
        assert hook.shown(command, "x" * 999) == "x" * 999
    assert hook.refusal("Skill", skill="tides", args="@notes.md") == ""
    assert asked == []


def test_where_a_result_cannot_be_cut_whole_files_count(folders, gateway, tmp_path):
    class Editor(ClaudeDialect):
        replaces_results = False

    hook = Hook(folders, gateway, tmp_path / "repo", Editor())
    references = folders.path / "tides/references"
    assert "leave 100 characters" in hook.refusal("Read", file_path=f"{references}/long.md")
    refusals = [hook.refusal("Read", file_path=f"{references}/ports.md") for _ in range(15)]
    assert refusals.count("") == 200 // len(FILES["references/ports.md"])


def test_what_the_hook_refuses_is_audited(folders, gateway, profile, owner, tmp_path):
    hook, tides = Hook(folders, gateway, tmp_path / "repo"), folders.path / "tides"
    theirs = SkillFolders.of_session("0" * 64).path / "tides"
    (tmp_path / "link").symlink_to(theirs)
    for command in (f"{theirs}/scripts/height.sh", f"cat {tmp_path}/link/a", f"ls {theirs}"):
        assert "another run" in hook.refusal("Bash", command=command)
    assert "cannot be changed" in hook.refusal("Write", file_path=f"{tides}/new", content="")
    shouted = str(tides).replace("agentsettings-runs", "AGENTSETTINGS-RUNS")  # The same, on a Mac.
    assert "cannot be changed" in hook.refusal("Write", file_path=f"{shouted}/new", content="")
    assert "no such skill" in hook.refusal("Skill", skill="tides")
    assert "arguments cannot" in hook.refusal("Skill", skill="agentsettings:tides", args="@.env")

    profile_update(owner, profile, {"native_tools": ["read"]})
    assert "native tools" in hook.refusal("Bash", command=f"{tides}/scripts/height.sh")
    profile_update(owner, profile, {"denied_skills": ["tides"]})
    assert "no longer has" in hook.refusal("Read", file_path=f"{tides}/references/ports.md")
    assert folders.names() == []
    assert [call.outcome for call in calls()] == ["denied"] * 9
