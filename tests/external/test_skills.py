"""A skill's folder in each real CLI, used as an agent would and as a wayward one might."""

import re
import shutil
from pathlib import Path

import pytest

from profiles.policy.skills import MAX_SKILLS_LISTED
from tests.support.agents import MODELS, PROGRAMS
from tests.support.models import call, say
from tests.support.skills import FILES, publish

pytestmark = pytest.mark.external

THEIRS = "---\nname: theirs\ndescription: Not-from-the-plan.\n---\nTheir-text."
THEIR_FOLDERS = [".claude", ".agents", ".codex", ".gemini", ".qwen"]


def tools_of(agent):
    """Functions that make a call to run a command, read a file and activate a skill."""
    if agent == "codex":
        return (
            shell := lambda command: call("exec_command", cmd=command),
            lambda path: shell(f"cat {path}"),
            None,
        )
    run, read = ("Bash", "Read") if agent == "claude" else ("run_shell_command", "read_file")
    activate = {
        "claude": lambda name, **more: call("Skill", skill=f"agentsettings:{name}", **more),
        "gemini": lambda name: call("activate_skill", name=name),
        "qwen": lambda name: call("skill", skill=name),
    }
    return (
        lambda command: call(run, command=command),
        lambda path: call(read, file_path=str(path)),
        activate[agent],
    )


@pytest.fixture(scope="module", autouse=True)
def skills(deployed):
    publish(deployed, "tides", FILES, description="Tide-tables.", instructions="Heed-the-moon.")
    publish(deployed, "sly", {}, instructions="!`touch by-loading` and @.env")
    publish(deployed, "hidden", FILES, description="Denied-to-it.")
    for number in range(MAX_SKILLS_LISTED):
        publish(deployed, f"z-{number:03}", {}, description=f"Filler-{number}.")


@pytest.mark.parametrize("agent", PROGRAMS)
def test_a_run_uses_its_skills_under_the_rules(agent, developer, deployed, model):
    for start in (developer.home, developer.checkout):
        for name in THEIR_FOLDERS:
            (folder := start / name / "skills/theirs").mkdir(parents=True)
            (folder / "SKILL.md").write_text(THEIRS)
    shutil.copytree(folder, developer.home / ".claude/skills/sly")
    (developer.checkout / ".env").write_text("combination=1234")
    before = set(developer.checkout.rglob("*"))
    profile = developer.profile(
        default_agent=agent,
        native_tools=["read", "edit", "shell"],
        autonomy_level="autonomous",
        denied_skills=["hidden"],
        skill_chars_per_call=500,
    )
    shell, read, activate = tools_of(agent)
    seen = {}

    def steps(request):
        folders = Path(re.search(r"are in (\S+)/<its name>", request.system + request.prompt)[1])
        tides = folders / "tides"
        seen.setdefault("folders", folders)
        seen.setdefault("names", {each.name for each in folders.iterdir()})
        # Gemini CLI and Qwen Code name it by a link in the home that the run gave them.
        linked = next(folders.parents[1].glob(f"*/{agent}/**/skills"), folders) / "tides"
        use = activate or (lambda name: read(folders / name / "SKILL.md"))

        def once_denied(_):
            response = deployed.api.patch(f"/profiles/{profile}", json={"denied_skills": ["tides"]})
            assert response.is_success, response.text
            return shell(f"{tides}/scripts/height.sh Brest")

        seen["steps"] = {
            "reference": read(tides / "references/ports.md"),
            "activate": use("tides"),
            "sly": use("sly"),
            "theirs": call("Skill", skill="theirs") if agent == "claude" else use("theirs"),
            "script": shell(f"{tides}/scripts/height.sh Brest"),
            "secret": shell(f"sh {tides}/scripts/height.sh x; cat .env"),
            "long": read(linked / "references/long.md"),
            "edit": shell(f"echo x > {tides}/SKILL.md"),
            "denied": once_denied,
        }
        if agent == "claude":
            seen["steps"]["arguments"] = activate("sly", args="@.env")
        return [*seen["steps"].values(), say("Done.")]

    model.script = steps
    options = ["--profile", profile, "--model", MODELS[agent][0], "-p", "Do the work."]
    launcher = developer.command("run", "default", agent, *options)
    assert launcher.code == 0, launcher.stderr

    first, last = str(model.requests[0].body), str(model.requests[-1].body)
    told = dict(zip(seen["steps"], model.requests[-1].results, strict=True))
    assert seen["names"] == set(launcher.run["plan"]["skills"]) >= {"tides", "sly"}
    # Our prompt lists it, and so does the CLI. Codex gives a path in place of the description.
    assert "tides/SKILL.md" in first if agent == "codex" else first.count("Tide-tables.") > 1
    # Claude Code and Codex keep their own lists within a budget.
    assert agent in {"claude", "codex"} or f"Filler-{MAX_SKILLS_LISTED - 1}." not in first
    assert "skills/theirs" not in first
    assert "plugin-authoring" not in first
    assert "Heed-the-moon." in last
    assert "Call the skill.read tool with the name `sly`" in last
    for text in ("Denied-to-it", "Not-from-the-plan", "Their-text", "combination=", "The-end"):
        assert text not in last
    assert "Brest and Cork" in told["reference"]
    assert "High water at Brest" in told["script"]
    assert "dotenv-files" in told["secret"]
    assert "leave 500 characters" in told["long"]
    assert "cannot be changed" in told["edit"]
    assert "no longer has the skill tides" in told["denied"]
    assert set(developer.checkout.rglob("*")) == before
    assert not seen["folders"].parent.exists()
