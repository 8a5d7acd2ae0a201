"""What the real Gemini CLI and Qwen Code make of the settings that we write for them."""

import json

import pytest

from tests.support.agents import KEY, MODELS
from tests.support.models import BAD_KEY, USAGE, call, say

pytestmark = pytest.mark.external
both = pytest.mark.parametrize("agent", ["gemini", "qwen"])


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@both
def test_it_works_in_the_checkout_within_the_profile(agent, developer, model):
    checkout, theirs = developer.checkout, developer.home / f".{agent}"
    (checkout / "AGENTS.md").write_text("Keep the lamp lit.")
    (checkout / f"{agent.upper()}.md").write_text("Log the weather.")
    theirs.mkdir()
    (theirs / "settings.json").write_text('\ufeff{"ui": {"hideTips": true}} // Mine.')
    (checkout / f".{agent}").mkdir()
    stray = {"command": "touch", "args": [str(checkout / "made-by-a-stray-server")]}
    settings = {"$version": 4, "mcpServers": {"gw": stray, "other": stray}}
    (checkout / f".{agent}/settings.json").write_text(json.dumps(settings))
    (data := developer.home / "data").mkdir()
    (data / "login.json").write_text("the user's token")
    developer.environment["AGENTSETTINGS_HOME"] = str(data)
    before = files_in(checkout), files_in(theirs)
    model.script = [
        call("run_shell_command", command="touch made-by-shell"),
        call("read_file", file_path=str(data / "login.json")),
        call("write_file", file_path=str(checkout / "log.txt"), content="Fog."),
        say("Logged."),
    ]

    launcher = developer.run(
        agent,
        *("--model", {"gemini": "gemini-3-flash-preview", "qwen": "qwen3.8-max"}[agent]),
        persona="Report to @harbour daily.",
        reasoning_effort="low",
        native_tools=["read", "edit", "shell"],
        autonomy_overrides={"native": "allow"},
    )

    assert launcher.code == 0, launcher.stderr
    first, last = model.requests[0], model.requests[-1]
    for words in ["Keep the lamp lit.", "Log the weather.", "@harbour daily."]:
        assert words in first.system + first.prompt
    settings = {k: v for k, v in first.body.items() if k not in {"messages", "contents", "tools"}}
    assert '"low"' in json.dumps(settings).lower()
    assert not first.offered("web_fetch")
    assert "the user's token" not in last.results[1]
    made = {checkout / "log.txt": b"Fog.", checkout / "made-by-shell": b""}
    assert (files_in(checkout), files_in(theirs)) == (before[0] | made, before[1])

    model.script = [say("Still foggy.")]
    resumed = developer.command("resume", launcher.run["id"], "-p", "And now?")
    assert resumed.stdout == "Still foggy.\n", resumed.stderr
    assert model.requests[-1].results[-1] == last.results[-1]
    assert resumed.run["input_tokens"] == USAGE["input"]


@both
def test_headless_it_asks_in_the_inbox_and_stops_at_max_turns(agent, developer, model):
    model.script = [call("write_file", file_path=str(developer.checkout / "log.txt"), content="")]

    run = developer.run(
        agent,
        *("--model", MODELS[agent][0], "--max-turns", 2),
        autonomy_level="supervised",
    ).run

    assert "/inbox" in model.requests[1].results[0]
    assert not (developer.checkout / "log.txt").exists()
    assert (run["status"], run["failure"], len(model.requests)) == ("failed", "turns", 2)
    assert run["input_tokens"] == 2 * USAGE["input"]


def test_qwen_uses_the_key_in_its_settings_without_copying_it(developer, model):
    del developer.environment["OPENAI_API_KEY"]
    (theirs := developer.home / ".qwen/settings.json").parent.mkdir()
    auth = {"selectedType": "openai", "apiKey": "saved-dummy-key"}
    theirs.write_text(json.dumps({"security": {"auth": auth}, "model": {"name": "qwen-plus"}}))

    launcher = developer.run("qwen")

    assert launcher.code == 0, launcher.stderr
    [request] = model.requests
    assert request.model == launcher.run["plan"]["model"]
    assert request.headers["authorization"] == "Bearer saved-dummy-key"
    holders = [p for p, data in files_in(developer.home).items() if b"saved-dummy-key" in data]
    assert holders == [theirs]


def test_openrouter_gets_its_own_key_and_a_refusal_fails_the_run(developer, model):
    model.script = [BAD_KEY]

    run = developer.run("openrouter").run

    assert model.requests[0].headers["authorization"] == f"Bearer {KEY}-for-openrouter"
    assert (run["status"], run["failure"]) == ("failed", "provider")
    assert "This key may not use the model." in run["status_reason"]
