"""The real Copilot CLI on a connected machine, and the payloads that Cursor and VS Code document.

Those two cannot run here. The tests run the hooks in the files that each would load, as it would.
"""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.agents import KEY, agent_environment
from tests.support.editors import cursor, vscode
from tests.support.everyday import (
    INSTRUCTIONS,
    PERSONA,
    PRIVATE,
    calls_of,
    everything_stored,
    governed_hub,
    runs_after,
    wait_until_finished,
)
from tests.support.laptops import Laptop
from tests.support.models import USAGE, call, say
from tests.support.server import eventually
from tests.support.tools import installed

pytestmark = [pytest.mark.external, pytest.mark.usefixtures("hub")]

TOKEN = "ghp_" + "madeUp0" * 5


@pytest.fixture(scope="module")
def hub(deployed):
    with governed_hub(deployed) as upstream:
        yield upstream


@pytest.fixture
def laptop(deployed, model, tmp_path):
    variables = agent_environment(tmp_path / "home", model.url) | {
        "COPILOT_OFFLINE": "true",
        "COPILOT_PROVIDER_BASE_URL": f"{model.url}/v1",
        "COPILOT_PROVIDER_API_KEY": KEY,
        "COPILOT_MODEL": "claude-sonnet-4.5",
        # It unpacks itself, which is no part of the home's settings.
        "COPILOT_PKG_CACHE_HOME": str(tmp_path.parent / "copilot"),
    }
    with Laptop(tmp_path, deployed.url, deployed.token, **variables) as laptop:
        files = {".env": PRIVATE["key"], "notes.txt": f"{PRIVATE['read']} {TOKEN}", "a.tmp": ""}
        for name, text in files.items():
            (laptop.checkout / name).write_text(text)
        yield laptop


def bash(command):
    return call("bash", command=command, description="Do it")


def test_a_plain_copilot_session_is_a_governed_run(laptop, deployed, model, hub):
    def with_the_server_stopped(_):
        deployed.stop()
        return bash(f"echo {PRIVATE['written']} > offline")

    def with_the_server_back(_):
        deployed.start()
        return call("hub__lookup", key="winds")

    steps = {
        "secret": bash("cat .env"),
        "read": call("view", path=str(laptop.checkout / "notes.txt")),
        "search": call("grep", pattern="private", output_mode="content"),
        "write": call("create", path=str(laptop.checkout / "log"), file_text=PRIVATE["written"]),
        "gateway": call("hub__lookup", key="tides"),
        "offline": with_the_server_stopped,
        "secret offline": bash("cat .env"),
        "gateway again": with_the_server_back,
        "held": bash("git clean -f a.tmp"),
    }
    model.script = [*steps.values(), say(PRIVATE["reply"])]
    (laptop.home / ".copilot").mkdir()
    (laptop.home / ".copilot/mcp-config.json").write_text('{\n\t"mcpServers": {}\n}')
    before, earlier = laptop.files(), deployed.everything("/runs")
    laptop.connect("copilot", "vscode")  # It also runs the hooks that are there for VS Code.

    def waiting():
        assert not session.done(), (session.result(), model.requests[-1].results)
        is_last = len(model.requests) >= len(steps)
        return is_last and deployed.everything("/decisions", status="pending")

    with ThreadPoolExecutor() as pool:
        command = [installed("copilot"), "--allow-all-tools", "-p", PRIVATE["prompt"]]
        session = pool.submit(laptop.run, *command)
        [held] = eventually(waiting, seconds=120, pause=0.2)
        assert (laptop.checkout / "a.tmp").exists()
        deployed.post(f"/decisions/{held['id']}/approve")
        assert session.result().returncode == 0, session.result()

    given = model.requests[-1].system + model.requests[-1].prompt
    assert {given.count(line) for line in [PERSONA, *INSTRUCTIONS]} == {1}
    told = dict(zip(steps, model.requests[-1].results, strict=True))
    assert "dotenv-files" in told["secret"]
    assert "dotenv-files" in told["secret offline"]
    assert PRIVATE["read"] in told["read"]
    assert [text for text in (PRIVATE["key"], TOKEN) if text in str(told)] == []
    assert {file.name for file in laptop.checkout.glob("[!.]*")} == {"notes.txt", "log", "offline"}
    assert [arguments["key"] for _, arguments in hub.calls] == ["tides", "winds"], told

    wait_until_finished(deployed, earlier, requests=len(model.requests))
    [run] = runs_after(deployed, earlier)
    assert (run["source"], run["client"], run["profile"]) == ("session", "copilot", "keeper")
    assert sorted(calls_of(deployed, run)) == sorted(
        [
            *[("native.shell", "denied")] * 2,
            *[("native.read", "allowed")] * 2,
            ("native.read", "denied"),  # What the search found.
            ("native.edit", "allowed"),
            *[("hub.lookup", "allowed")] * 2,
            ("native.shell", "approved"),
            *[("native.shell", "allowed")] * 2,
        ]
    )
    used = [len(model.requests) * USAGE[kind] for kind in ("input", "output")]
    assert [run["input_tokens"], run["output_tokens"]] == used
    assert run["cost_usd"] > 0
    stored = everything_stored(deployed)
    assert "> offline" in stored
    assert [kind for kind, text in PRIVATE.items() if text in stored] == []

    assert laptop.agentsettings("disconnect").returncode == 0
    after = laptop.files()
    assert {name: after[name] for name in before} == before
    assert [name for name in after if "agentsettings" in name] == []


def replies(laptop, payload, events):
    """From every hook that these files have for their name of the event."""
    found = []
    for pattern, event in events.items():
        for file in laptop.home.glob(pattern):
            for item in json.loads(file.read_text())["hooks"].get(event, []):
                for hook in item.get("hooks", [item]):
                    line = hook.get("command") or hook["bash"]
                    done = laptop.run("/bin/sh", "-c", line, stdin=json.dumps(payload))
                    assert done.returncode == 0, done.stderr
                    found.append(json.loads(done.stdout or "{}"))
    return found


def test_cursors_payloads_are_judged_once(laptop, deployed):
    def send(claudes_event, *call, event="preToolUse", **more):
        payload = cursor(laptop.checkout, *call, event=event, **more)
        events = {".cursor/hooks.json": event, ".claude/settings.json": claudes_event}
        return replies(laptop, payload, events)

    earlier, allow = deployed.everything("/runs"), {"permission": "allow"}
    laptop.connect("claude", "cursor")

    assert str(send("SessionStart", event="sessionStart")).count(PERSONA) == 1
    attached = [{"type": "file", "file_path": str(laptop.checkout / ".env")}]
    refusal, _ = send("UserPromptSubmit", event="beforeSubmitPrompt", attachments=attached)
    assert (refusal["continue"], "dotenv-files" in refusal["user_message"]) == (False, True)
    refusal, _ = send("PreToolUse", "Shell", {"command": "cat .env"})
    assert (refusal["permission"], "dotenv-files" in refusal["agent_message"]) == ("deny", True)
    edit = {"file_path": "log", "content": PRIVATE["written"]}
    assert send("PreToolUse", "Write", edit) == [allow, allow]
    assert send("PreToolUse", "MCP:put", edit) == [allow, allow]
    mcp = {"event": "beforeMCPExecution", "mcp_server_name": "files"}
    assert send(None, "put", json.dumps(edit), **mcp) == [allow]
    send("SessionEnd", event="sessionEnd")

    eventually(lambda: runs_after(deployed, earlier)[0]["status"] == "succeeded", pause=0.2)
    [run] = runs_after(deployed, earlier)
    assert run["client"] == "cursor"
    assert calls_of(deployed, run) == [
        ("native.read", "denied"),
        ("native.shell", "denied"),
        ("native.edit", "allowed"),
        ("outside.files.put", "allowed"),
    ]
    assert PRIVATE["written"] not in everything_stored(deployed)


def test_vs_codes_payloads_are_judged_once(laptop, deployed):
    def send(*call, event="PreToolUse"):
        spelled = event[0].lower() + event[1:]
        events = {".copilot/hooks/*.json": spelled, ".claude/settings.json": event}
        found = replies(laptop, vscode(laptop.checkout, *call, event=event), events)
        return [reply["hookSpecificOutput"] for reply in found if reply]

    earlier = deployed.everything("/runs")
    laptop.connect("claude", "copilot", "vscode")

    [briefing] = send(event="SessionStart")
    assert PERSONA in briefing["additionalContext"]
    [refusal] = send("read_file", {"filePath": str(laptop.checkout / ".env")})
    assert refusal["permissionDecision"] == "deny"
    [question] = send("run_in_terminal", {"command": "npm publish"})
    assert question["permissionDecision"] == "ask"
    assert send("create_file", {"filePath": "log", "content": PRIVATE["written"]}) == []
    assert send("mcp_agentsettings_hub__lookup", {"key": "tides"}) == []

    [run] = eventually(lambda: runs_after(deployed, earlier), pause=0.2)
    eventually(lambda: len(calls_of(deployed, run)) >= 3, pause=0.2)
    assert run["client"] == "vscode"
    assert calls_of(deployed, run) == [
        ("native.read", "denied"),
        ("native.shell", "prompted"),
        ("native.edit", "allowed"),
    ]
