"""Claude Code's and Codex's own tools, files and conversations."""

import pytest

from tests.support.agents import MODELS
from tests.support.models import USAGE, call, say
from tests.support.terminal import on_a_terminal

pytestmark = pytest.mark.external
both = pytest.mark.parametrize("agent", ["claude", "codex"])

SHELLS = {"claude": ("Bash", "command"), "codex": ("exec_command", "cmd")}
NOTES = "Indent with three spaces."


def write_notes(developer):
    for name in ("CLAUDE.md", "AGENTS.md"):
        (developer.checkout / name).write_text(NOTES)


def shell(agent, command):
    tool, argument = SHELLS[agent]
    return call(tool, **{argument: command})


@both
def test_a_resumed_run_remembers_and_is_billed_only_for_itself(agent, developer, model):
    write_notes(developer)
    config = (developer.home / ".codex/config.toml").read_text()
    options = ["--model", MODELS[agent][0]]
    first = developer.run(agent, *options, prompt="The word is gannet.", native_tools=["read"])

    second = developer.command("resume", first.run["id"], "-p", "Which word?")

    assert second.code == 0, second.stderr
    request = model.requests[-1]
    assert "The word is gannet." in request.prompt
    assert "Which word?" in request.prompt
    assert NOTES in request.system + request.prompt
    assert not {"Bash", "Write", "WebFetch", "exec_command", "web_search"} & set(request.tools)
    assert second.run["input_tokens"] == USAGE["input"]
    assert second.run["cost_usd"] == pytest.approx(first.run["cost_usd"], rel=0.1)
    assert {path.name for path in developer.checkout.iterdir()} == {
        ".git",
        "CLAUDE.md",
        "AGENTS.md",
    }
    assert (developer.home / ".codex/config.toml").read_text() == config


@both
def test_the_shell_works_and_finds_no_api_token(agent, developer, deployed, model):
    model.script = [shell(agent, "env > variables"), say("Done.")]

    launcher = developer.run(agent, "--model", MODELS[agent][0], native_tools=["edit", "shell"])

    assert launcher.code == 0, launcher.stderr
    assert (developer.checkout / "variables").exists(), model.requests[-1].results
    variables = (developer.checkout / "variables").read_text()
    assert "PATH=" in variables
    assert deployed.token not in variables


@both
def test_the_data_directory_is_denied(agent, developer, model):
    (data := developer.home / ".local/share/agentsettings").mkdir(parents=True)
    (data / "note").write_text("Kept from agents.")
    (developer.home / "note").write_text("Open to agents.")
    reads = [shell(agent, f"cat {folder}/note") for folder in (developer.home, data)]
    model.script = [*reads, say("Done.")]

    developer.run(agent, "--model", MODELS[agent][0], native_tools=["read", "shell"])

    allowed, denied = model.requests[-1].results
    assert "Open to agents." in allowed
    assert "Kept from agents." not in denied


def test_claudes_own_edits_wait_in_the_inbox(developer, deployed, model):
    files = {verdict: developer.checkout / verdict for verdict in ("approve", "reject")}
    writes = [call("Write", file_path=str(file), content="Text") for file in files.values()]
    model.script = [*writes, say("Done.")]

    with developer.running(
        "claude", autonomy_level="supervised", interactive_approvals=True
    ) as launcher:
        for verdict, file in files.items():
            [held] = launcher.until(developer.pending)
            assert not file.exists()
            deployed.post(f"/decisions/{held['id']}/{verdict}")
        assert launcher.wait().code == 0, launcher.stderr

    assert [file.exists() for file in files.values()] == [True, False]


def test_claude_takes_effort_workflow_mode_and_a_turn_limit(developer, model):
    model.script = [call("run__context")]

    launcher = developer.run(
        "claude", reasoning_effort="low", execution_mode="workflow", max_turns=2
    )

    assert (launcher.code, launcher.run["failure"]) == (1, "turns"), launcher.stderr
    assert len(model.requests) == 2
    assert model.requests[0].body["output_config"]["effort"] == "low"
    assert "Workflow" in model.requests[0].tools


@pytest.mark.parametrize(
    ("agent", "has_config"), [("claude", False), ("codex", False), ("codex", True)]
)
def test_an_interactive_run_has_the_terminal(agent, has_config, developer, deployed, model):
    if has_config:
        (developer.checkout / ".codex").mkdir()
        (developer.checkout / ".codex/config.toml").write_text('developer_instructions = "Ours."')
    model.script = [say("Ahoy")]
    write_notes(developer)
    slug = developer.profile(default_agent=agent, persona="You are a sailor.")
    arguments = ["run", "default", agent, "--profile", slug, "--model", MODELS[agent][0]]

    with on_a_terminal(developer, *arguments) as terminal:
        if has_config:
            terminal.wait_for("Open restricted")
            terminal.enter("")
        terminal.wait_for({"claude": "shortcuts", "codex": MODELS[agent][0] + " default"}[agent])
        terminal.enter("Greet me.")
        terminal.wait_for("Ahoy")
        terminal.enter("/exit")
        terminal.wait_for("succeeded")

    request = next(each for each in model.requests if each.offered("run__context"))
    assert "You are a sailor." in request.system
    assert NOTES in request.system + request.prompt
    [run] = deployed.api.get("/runs?limit=1").json()["items"]
    assert (run["status"], run["output_tokens"]) == ("succeeded", USAGE["output"])
