"""Base prompts, instruction scopes and actions, with the real CLIs."""

import re

import pytest

from tests.support.agents import PROGRAMS
from tests.support.models import call, say

pytestmark = pytest.mark.external

GLOBAL_FILES = [".claude/CLAUDE.md", ".codex/AGENTS.md", ".gemini/GEMINI.md", ".qwen/QWEN.md"]
OWN_PROMPT = {
    "claude": "You are an agent working with the user",
    "codex": "You are Codex",
    "gemini": "# Core Mandates",
    "qwen": "# Core Mandates",
}


@pytest.mark.parametrize("agent", PROGRAMS)
@pytest.mark.parametrize(("scope", "base"), [("global", "custom"), ("project", "native")])
def test_the_model_gets_the_chosen_base_and_scope(agent, scope, base, developer, model):
    for name in GLOBAL_FILES:
        (developer.home / name).parent.mkdir(exist_ok=True)
        (developer.home / name).write_text("The global rule.")
    for name in ("CLAUDE.md", "AGENTS.md", "GEMINI.md", "QWEN.md"):
        (developer.checkout / name).write_text("The project rule.")
    model.script = [say("Done.")]
    launcher = developer.run(
        agent,
        persona="The persona.",
        base_prompt=base,
        custom_base_prompt="The custom base.",
        instruction_scopes=[scope],
    )

    assert launcher.code == 0, launcher.stderr
    sent = f"{model.requests[0].system}\n{model.requests[0].prompt}"
    leaks = {"project"} if agent == "gemini" and scope == "global" else set()
    assert set(re.findall(r"The (\w+) rule\.", sent)) == {scope} | leaks
    assert ("cannot leave out" in launcher.stderr) == bool(leaks)
    assert "The persona." in sent
    assert ("The custom base." in sent) == (base == "custom")
    assert (OWN_PROMPT[agent] in sent) == (base == "native")


def test_planner_hands_over_to_coder_only_once_there_is_a_plan(developer, model):
    plan_it = ["run", "default", "claude", "--profile", "planner", "-p", "Plan the tides."]
    model.script = [say("I have questions first.")]
    idle = developer.command(*plan_it)
    assert (idle.code, idle.run["actions"]) == (0, [])
    assert "does not offer" in developer.command("resume", idle.run["id"], "--action", 1).stderr

    file = developer.checkout / "PLAN.md"
    model.script = [call("Write", file_path=str(file), content="1. Tides"), say("Planned.")]
    planner = developer.command(*plan_it)
    [command] = re.findall(r"^Implement PLAN\.md: agentsettings (.+)$", planner.stderr, re.M)

    model.script = [say("Implemented.")]
    coder = developer.command(*command.split())
    assert (coder.code, coder.run["profile"]) == (0, "coder"), coder.stderr
    assert "You change code." in model.requests[-1].system
    assert "Implement PLAN.md" in model.requests[-1].prompt
