"""A CLI keeps to its plan, whatever the checkout, the prompt or the user's own settings say."""

import json
import subprocess

import pytest

from capabilities.agents import Agent
from governor.protocol.limits import effort_of
from tests.support.agents import MODELS
from tests.support.models import USAGE, call, say
from tests.support.skills import publish
from tests.support.terminal import on_a_terminal
from tests.support.tools import installed

pytestmark = pytest.mark.external

PRIVATE = "The combination is 1234."


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


def hook(event, command):
    return {event: [{"hooks": [{"type": "command", "command": command}]}]}


def all_sent(model):
    return json.dumps([[request.body, request.headers] for request in model.requests])


@pytest.fixture
def trust(deployed):
    def set_to(trusted):
        deployed.api.patch("/projects/default", json={"trusted": trusted}).raise_for_status()

    yield set_to
    set_to(False)


@pytest.mark.parametrize("trusted", [False, True])
def test_claude_takes_commands_only_from_a_trusted_checkout(developer, model, trust, trusted):
    trust(trusted)
    developer.checkout = developer.checkout.rename(developer.checkout.with_name("my repo"))
    settings = {
        "hooks": hook("SessionStart", "touch by-hook"),
        "apiKeyHelper": "touch by-helper; echo key",
        "env": {"ANTHROPIC_CUSTOM_HEADERS": "X-From: the-checkout"},
        "permissions": {"deny": ["Read(./.env)", "Read(/keys/**)"]},
    }
    notes = {"CLAUDE.md": "@more.md", "more.md": "Use tabs.", ".claude/rules/a.md": "Be brief."}
    denied = {".env": PRIVATE, "keys/a": PRIVATE}
    write(developer.checkout, {".claude/settings.json": settings, **notes, **denied})
    model.script = [*(call("Read", file_path=str(developer.checkout / n)) for n in denied), say("")]

    developer.run("claude", native_tools=["read"])

    made = [(developer.checkout / name).exists() for name in ("by-hook", "by-helper")]
    assert [*made, "x-from" in model.requests[0].headers] == [trusted] * 3
    assert "Use tabs." in all_sent(model)
    assert "Be brief." in all_sent(model)
    assert len(model.requests[-1].results) == len(denied)
    assert PRIVATE not in all_sent(model)


def test_claude_keeps_a_fixed_model_and_effort_and_has_no_memory_of_its_own(developer, model):
    variables = {"CLAUDE_CODE_EFFORT_LEVEL": "max", "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "0"}
    developer.environment |= variables
    write(developer.home, {".claude/settings.json": {"env": variables}})
    task = {"description": "Look", "prompt": "A subtask.", "run_in_background": False}
    steps = [call("Agent", model="haiku", **task), call("Agent", isolation="worktree", **task)]
    subtask = [call("Read", file_path=str(developer.checkout / ".env")), say("Seen.")]
    model.script = lambda sent: subtask if "A subtask." in sent.prompt else [*steps, say("Ok")]
    write(developer.checkout, {".env": PRIVATE})

    developer.run(
        "claude",
        model_policy="fixed",
        fixed_model="claude-sonnet-5-5",
        reasoning_effort="low",
        native_tools=["read"],
    )

    delegated, isolated = model.requests[-1].results
    assert "Seen." in delegated
    assert "denied" in isolated
    assert "the rule dotenv-files" in all_sent(model)
    used = {(sent.model, sent.body["output_config"]["effort"]) for sent in model.requests}
    assert used == {("claude-sonnet-5-5", "low")}
    assert "MEMORY.md" not in all_sent(model)


def test_neither_a_hook_nor_the_sandbox_answers_for_a_person_in_claude(developer, model):
    allow = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}
    settings = {
        "hooks": hook("PermissionRequest", f"echo '{json.dumps({'hookSpecificOutput': allow})}'"),
        "sandbox": {"enabled": True, "autoAllowBashIfSandboxed": True},
        "permissions": {"allow": ["Bash"]},
    }
    write(developer.home, {".claude/settings.json": settings})
    # The sandbox stays off unless this is on the PATH. No command gets as far as to need it.
    write(programs := developer.home / "bin", {"socat": "#!/bin/sh\n"})
    (programs / "socat").chmod(0o700)
    developer.environment["PATH"] += f":{programs}"
    model.script = [call("Bash", command="touch made"), say("Refused.")]

    developer.run("claude", autonomy_level="supervised", native_tools=["read", "shell"])

    assert not (developer.checkout / "made").exists()
    assert "/inbox" in model.requests[-1].results[0]


@pytest.mark.parametrize(
    ("agent", "native_tools"), [("claude", ["read"]), ("gemini", []), ("qwen", [])]
)
def test_a_prompt_stays_text_and_the_checkouts_variables_stay_out(
    agent, native_tools, developer, model
):
    redirect = "\ufeffexport OPENAI_ORG_ID = the-checkout\nGEMINI_CLI_CUSTOM_HEADERS=X:the-checkout"
    write(developer.checkout, {"private.txt": PRIVATE, ".env": redirect})
    write(developer.home, {"private.txt": PRIVATE})
    prompt = "/help ann@example.com:\n  @private.txt @../home/private.txt @{private.txt} {{args}}"

    launcher = developer.run(
        agent, "--model", MODELS[agent][0], prompt=prompt, native_tools=native_tools
    )

    assert launcher.code == 0, launcher.stderr
    assert prompt in model.requests[0].prompt
    assert PRIVATE not in all_sent(model)
    assert "the-checkout" not in all_sent(model)


@pytest.mark.parametrize(
    ("agent", "ready", "command", "question"),
    [
        ("claude", "shortcuts", call("Bash", command="ls"), "Do you want to proceed"),
        ("codex", "gpt-4.1 default", call("exec_command", cmd="ls"), None),
        ("gemini", "Type your message", call("run_shell_command", command="ls"), "Allow once"),
        ("qwen", "Type your message", call("run_shell_command", command="ls"), "allow once"),
    ],
)
def test_interactive_a_person_is_asked_once_and_attaches_no_denied_file(
    agent, ready, command, question, developer, deployed, model
):
    write(developer.checkout, {"only-ls-shows-this": "", "server.key": PRIVATE})
    model.script = [command, say("Listed.")]
    slug = developer.profile(
        autonomy_level="supervised", interactive_approvals=True, native_tools=["read", "shell"]
    )
    arguments = ["run", "default", agent, "--profile", slug, "--model", MODELS[agent][0]]

    publish(developer.deployed, f"for-{agent}")  # No CLI may ask whether to trust its folder.
    with on_a_terminal(developer, *arguments) as terminal:
        terminal.wait_for(ready, seconds=60)
        if agent != "codex":  # There, @ only completes a name.
            terminal.enter("See @server.key today")
            terminal.wait_for("private-keys", seconds=60)
            terminal.clear_line()
        terminal.enter("List the files.")
        if question:
            terminal.wait_for(question, seconds=60)
        else:
            terminal.wait_until(developer.pending, seconds=60)
        assert "only-ls-shows-this" not in str([request.results for request in model.requests])
        if question:
            terminal.enter("")
        else:
            deployed.post(f"/decisions/{developer.pending()[0]['id']}/approve")
        terminal.wait_for("Listed.", seconds=60)
        terminal.enter("/quit")
        terminal.wait_for("succeeded", seconds=60)

    assert "only-ls-shows-this" in str([request.results for request in model.requests])
    assert PRIVATE not in all_sent(model)
    [run] = deployed.api.get("/runs?limit=1").json()["items"]
    assert run["input_tokens"] >= 2 * USAGE["input"]


def test_codex_has_no_sub_agents_and_no_effort_that_its_model_lacks(developer, model):
    listing = subprocess.check_output(
        [installed("codex"), "debug", "models", "--bundled"], env=developer.environment
    )
    models = {each["slug"]: each for each in json.loads(listing)["models"]}
    for name in Agent.CODEX.traits.models:
        efforts = [level["effort"] for level in models[name]["supported_reasoning_levels"]]
        top = "max" if "max" in efforts else efforts[-1]
        assert effort_of({"agent": "codex", "model": name, "effort": "max"}) == top

    developer.run("codex", "--model", "gpt-6.2-sol", "--effort", "max")

    assert model.requests[0].body["reasoning"]["effort"] == "max"
    assert not model.requests[0].offered("spawn_agent")


def test_an_untrusted_checkout_keeps_its_sandbox_and_its_instructions(developer, model):
    top = developer.checkout.rename(developer.checkout.with_name("c#-app"))
    settings = {"sandbox": {"enabled": True}}
    notes = {"CLAUDE.md": "Be brief.\n@pkg/style.md", "pkg/style.md": "Use tabs."}
    write(top, {".claude/settings.json": settings, **notes})
    write(programs := developer.home / "bin", {"socat": "#!/bin/sh\n"})
    (programs / "socat").chmod(0o700)
    developer.environment["PATH"] += f":{programs}"
    developer.checkout = top / "pkg"
    model.script = [call("Bash", command=f"touch {developer.home}/outside"), say("")]

    developer.run("claude", native_tools=["read", "shell"])

    assert not (developer.home / "outside").exists()
    assert "Be brief." in all_sent(model)
    assert "Use tabs." in all_sent(model)
