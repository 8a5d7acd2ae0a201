"""The four CLIs as clients. `tests/external/test_everyday.py` runs the real ones."""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime

import pytest
import tomli_w

from governor.runner.everyday.clients import claude, cli, client_named
from governor.runner.everyday.clients.base import Commands, Happening

NAMES = ["claude", "codex", "gemini", "qwen"]
COMMANDS = Commands(["python", "hook.py"], ["python", "-m", "bridge"], "linux")
LONG_AGO = "2020-01-01T00:00:00.000Z"


@pytest.fixture
def place(tmp_path, monkeypatch):
    """Writes files under a home that holds the checkout `repo`, and the admin's folder `etc`."""
    (tmp_path / "repo").mkdir()
    monkeypatch.setattr(cli.Cli, "managed_folder", lambda *_: tmp_path / "etc")

    def write(files):
        for name, content in files.items():
            (file := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            dump = tomli_w.dumps if file.suffix == ".toml" else json.dumps
            file.write_text(content if isinstance(content, str) else dump(content))
        return {"HOME": str(tmp_path)}

    return write


@pytest.mark.parametrize(
    ("name", "variable", "files"),
    [
        ("claude", "CLAUDE_CONFIG_DIR", {"settings.json", ".claude.json"}),
        ("codex", "CODEX_HOME", {"config.toml"}),
        ("gemini", "GEMINI_CLI_HOME", {".gemini/settings.json"}),
        ("qwen", "QWEN_HOME", {"settings.json"}),
    ],
)
def test_entries_follow_a_moved_folder(tmp_path, name, variable, files):
    entries = client_named(name).entries({"HOME": "/nowhere", variable: str(tmp_path)}, COMMANDS)

    assert {entry.file for entry in entries} == {tmp_path / file for file in files}


def test_a_version_is_asked_for_only_if_no_package_gives_it(place, tmp_path):
    place({"package/bin/codex": "#!/bin/sh\necho codex-cli 1.2.3."})
    (tmp_path / "package/bin/codex").chmod(0o700)

    def version_beside(package):
        place({"package/package.json": package | {"version": "4.5.6-beta.1"}})
        return client_named("codex").version({"PATH": str(tmp_path / "package/bin")})

    assert version_beside({"bin": {"codex": "bin/codex"}}) == "4.5.6-beta.1"
    assert version_beside({"name": "something-else"}) == "1.2.3"


@pytest.mark.parametrize(("kind", "code"), [("call", 2), ("prompt", 2), ("pause", 1)])
def test_a_hook_that_cannot_start_refuses_but_never_keeps_a_turn_from_ending(kind, code):
    line = cli.handler(kind, Commands(["/no/such python"], [], "linux"))["command"]

    result = subprocess.run(["sh", "-c", line], capture_output=True, text=True)

    assert (result.returncode, cli.FAILED in result.stderr) == (code, True)


def test_a_path_stays_one_word_in_each_shell():
    word = "O'Neil\u2019s $HOME `id`"
    hook = [sys.executable, "-S", "-c", "import sys; print(sys.argv[1])", word]
    posix = cli.handler("call", Commands(hook, [], "linux"))["command"]
    windows = cli.handler("call", Commands(["py", word], [], "windows"))["command"]

    assert subprocess.check_output(["sh", "-c", posix], text=True) == f"{word}\n"
    assert "& 'py' 'O''Neil\u2019\u2019s $HOME `id`' }" in windows


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("system", ["linux", "macos", "windows"])
def test_managed_files_have_absolute_paths_and_every_hook(name, system):
    client = client_named(name)

    entries = client.managed_entries(Commands(["py"], ["py"], system))

    assert all(entry.file.is_absolute() for entry in entries)
    assert {entry.keys[1] for entry in entries if entry.keys[0] == "hooks"} == set(client.events)


def test_codex_trusts_our_hook_at_its_place_after_the_persons_own(place, tmp_path):
    def trusted():
        entries = client_named("codex").entries({"HOME": str(tmp_path)}, COMMANDS)
        [hook] = [entry for entry in entries if entry.keys == ("hooks", "PreToolUse")]
        [key] = [entry.keys[2] for entry in entries if ":pre_tool_use:" in "".join(entry.keys)]
        return hook.value, key.removeprefix(f"{hook.file}:")

    theirs = {"hooks": [{"type": "command", "command": "lint"}]}
    outdated = {"hooks": [cli.handler("call", Commands(["old"], [], "linux"))]}
    place({".codex/hooks.json": {"hooks": {"PreToolUse": [outdated, theirs]}}})
    ours, key = trusted()
    assert key == "pre_tool_use:1:0"

    place({".codex/hooks.json": {"hooks": {"PreToolUse": [ours, theirs]}}})
    assert trusted()[1] == "pre_tool_use:0:0"


OUR_HOOKS = {"hooks": {"PreToolUse": [{"hooks": [cli.handler("call", COMMANDS)]}]}}
NO_TRUST = {"security": {"folderTrust": {"enabled": False}}}
HOOKS_OFF = {"disableAllHooks": True}


@pytest.mark.parametrize(
    ("name", "files", "culprit"),
    [
        ("claude", {}, None),
        ("claude", {"repo/.claude/settings.local.json": HOOKS_OFF}, "settings.local.json"),
        ("claude", {".claude/settings.json": {"env": {"CLAUDE_CODE_SIMPLE": "1"}}}, "SIMPLE"),
        ("claude", {"etc/managed-settings.json": {"allowManagedHooksOnly": True}}, "only managed"),
        (
            "claude",
            {".claude/settings.json": HOOKS_OFF, "etc/managed-settings.d/a.json": OUR_HOOKS},
            None,
        ),
        ("claude", {"repo/.mcp.json": {"mcpServers": {"agentsettings": {}}}}, ".mcp.json"),
        ("codex", {".codex/config.toml": {"mcp_servers": {"agentsettings": {}}}}, None),
        ("codex", {"repo/.codex/config.toml": "features.hooks = false"}, "every hook off"),
        ("codex", {"repo/.codex/config.toml": "features.unified_exec_tty = true"}, "type"),
        ("gemini", {}, "does not trust"),
        ("gemini", {".gemini/settings.json": NO_TRUST}, None),
        ("gemini", {".gemini/trustedFolders.json": {"/x": "TRUST_PARENT"}}, None),
        (
            "gemini",
            {".gemini/settings.json": NO_TRUST | {"hooksConfig": {"disabled": ["agentsettings"]}}},
            "our hook off",
        ),
        (
            "gemini",
            {".gemini/settings.json": NO_TRUST, "repo/.env": "GEMINI_RESTRICTED_MODE=true"},
            "RESTRICTED",
        ),
        ("qwen", {"repo/.qwen/settings.json": '{"disableAllHooks": true, /* ! */}'}, "hook off"),
        (
            "qwen",
            {".qwen/settings.json": HOOKS_OFF, "etc/settings.json": {"disableAllHooks": False}},
            None,
        ),
        ("qwen", {"repo/.qwen/.env": "export QWEN_CODE_SAFE_MODE='true'"}, "SAFE_MODE"),
    ],
)
def test_problems_name_what_switches_the_hook_off(place, tmp_path, name, files, culprit):
    problems = client_named(name).problems(place(files), tmp_path / "repo")

    assert [culprit in problem.what for problem in problems] == [True] * bool(culprit)


def call_from(directory, environment, **fields):
    return {
        "hook_event_name": "PreToolUse",
        "session_id": "talk",
        "cwd": str(directory),
        "tool_name": "mcp__agentsettings__tool",
        "hook": {"arguments": [], "environment": environment},
    } | fields


@pytest.mark.parametrize(
    ("name", "file", "key"),
    [
        ("codex", ".codex/config.toml", "mcp_servers"),
        ("qwen", ".qwen/settings.json", "mcpServers"),
        ("qwen", ".mcp.json", "mcpServers"),
    ],
)
def test_a_checkouts_server_does_not_pass_for_ours_by_its_name(place, tmp_path, name, file, key):
    def passes(content):
        payload = call_from(tmp_path / "repo/src", place({f"repo/{file}": content}))
        return client_named(name).calls_gateway(payload, COMMANDS.bridge)

    assert passes({key: {"agentsettings-docs": {}, "other": {}}})
    for namesake in ["agentsettings", "agentsettings_", "agentsettings__x", "agentsettings.-x"]:
        assert not passes({key: {namesake: {}}})
    assert not passes("{{ unreadable")


def test_a_cli_that_says_where_a_server_is_from_is_taken_at_its_word():
    def passes(name, **fields):
        return client_named(name).calls_gateway(call_from("/", {}, **fields), COMMANDS.bridge)

    ours = {"server_name": "agentsettings", **cli.server(COMMANDS)}
    assert passes("gemini", mcp_context=ours)
    assert not passes("gemini", mcp_context=ours | {"args": ["-m", "theirs"]})
    assert not passes("gemini", mcp_context=ours | {"url": "https://example.com"})
    assert passes("claude", mcp_server={"name": "agentsettings", "source": "user"})
    assert not passes("claude", mcp_server={"name": "agentsettings", "source": "project"})


@pytest.mark.parametrize(
    "answerer",
    [
        "repo/.claude/settings.json",
        "etc/managed-settings.json",
        ".claude/plugins/cache/market/plugin/1.0/hooks/hooks.json",
    ],
)
def test_only_claude_code_at_a_terminal_can_prompt(place, tmp_path, answerer):
    def can_prompt(name="claude", mode="default", **variables):
        attended = {"CLAUDE_CODE_SESSION_ATTENDED": "1", "CLAUDE_CODE_ENTRYPOINT": "cli"}
        payload = call_from(tmp_path / "repo", place({}) | attended | variables)
        return client_named(name).happening(payload | {"permission_mode": mode}).can_prompt

    assert can_prompt()
    assert not any(can_prompt(mode=mode) for mode in ["bypassPermissions", "dontAsk", "auto"])
    assert not can_prompt(CLAUDE_CODE_SESSION_ATTENDED="0")
    assert not can_prompt(CLAUDE_CODE_ENTRYPOINT="sdk-py")
    assert not any(map(can_prompt, ["codex", "qwen"]))
    place({answerer: {"hooks": {"PermissionRequest": [{}]}}})
    assert not can_prompt()


@pytest.mark.parametrize("name", NAMES)
def test_a_session_whose_start_was_missed_is_briefed_at_its_next_prompt(name):
    client = client_named(name)

    output = client.briefing(Happening("prompt", "talk", "/"), "Be brief.")["hookSpecificOutput"]

    assert client.events[output["hookEventName"]] == "prompt"
    assert output["additionalContext"] == "Be brief."
    assert client.briefing(Happening("call", "talk", "/"), "Be brief.") is None


@pytest.mark.parametrize(
    ("prompt", "fits"),
    [("A line.\n" * 9_000, True), ("x" + "🙂" * 35_000, True), ("x" * 100_000, False)],
    ids=["lines", "wide characters", "too long"],
)
def test_claude_codes_hooks_share_a_long_prompt(prompt, fits):
    starts = [Happening("start", "talk", "/", part=part + 1) for part in range(claude.PARTS)]
    replies = [claude.CLIENT.briefing(start, prompt) for start in starts]
    texts = [reply["hookSpecificOutput"]["additionalContext"] for reply in replies if reply]

    assert "".join(text.partition("\n")[2] for text in texts) == prompt
    assert all(len(text.encode("utf-16-le")) <= 20_000 for text in texts) == fits
    assert bool(claude.CLIENT.notes(prompt)) != fits


@pytest.mark.parametrize(
    ("name", "tool", "given", "judged"),
    [
        ("claude", "PowerShell", {"command": "cat .env"}, ("shell", {"command": "cat .env"})),
        ("claude", "Monitor", {"ws": {"url": "wss://a.test"}}, ("web", {"url": "wss://a.test"})),
        ("claude", "SendUserMessage", {"attachments": [".env"]}, ("read", {"path": ".env"})),
        ("claude", "Workflow", {"scriptPath": ".env"}, ("read", {"path": ".env"})),
        ("claude", "Artifact", {"out_dir": ".git"}, ("edit", {"path": ".git"})),
        ("claude", "Agent", {"prompt": "Private."}, ("other", {"name": "Agent"})),
        ("qwen", "lsp", {"filePath": " .env"}, ("read", {"paths": [" .env", ".env"]})),
    ],
)
def test_a_plain_sessions_other_tools_are_judged_by_what_they_reach(name, tool, given, judged):
    call = client_named(name).dialect.call(tool, given)

    assert (call.tool.removeprefix("native."), call.arguments) == judged


def reply(name, number, *, output=2, at=None, is_whole=True):
    """A line of that CLI's transcript."""
    usage, label = {"input_tokens": 10, "output_tokens": output}, f"reply-{number}"
    common = {"model": "m", "content": "Private."}
    message = {"id": label, "usage": usage, "stop_reason": is_whole and "end_turn", **common}
    counts = {"input_token_count": 10, "output_token_count": output, **common}
    event = {
        "claude": {"type": "assistant", "message": message},
        "codex": {
            "type": "token_usage_record",
            "payload": {"response_id": label, "usage": usage, **common},
        },
        "gemini": {"id": label, "tokens": {"input": 10, "output": output}, **common},
        "qwen": {
            "uuid": label,
            "systemPayload": {"uiEvent": {"event.name": "qwen-code.api_response", **counts}},
        },
    }[name]
    now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return json.dumps(event | {"timestamp": at or now}) + "\n"


class Watcher:
    def __init__(self, name, file):
        self.client, self.file, self.stored = client_named(name), file, "{}"

    def after(self, text, kind="call"):
        """The output tokens of each request that it finds, once this has been written."""
        with self.file.open("a") as stream:
            stream.write(text)
        progress = json.loads(self.stored)
        found = self.client.usage(Happening(kind, "talk", "/", str(self.file)), progress)
        self.stored = json.dumps(progress)
        assert "Private" not in f"{found} {self.stored}"
        return [request.output_tokens for request in found]


@pytest.mark.parametrize("name", NAMES)
def test_each_request_is_counted_once(tmp_path, name):
    watcher = Watcher(name, tmp_path / "talk.jsonl")
    assert watcher.after(reply(name, 0, at=LONG_AGO), "start") == []
    first, second = reply(name, 1, output=3), reply(name, 2, output=4)

    assert watcher.after(first + first + "[1]\n\0\n" + second[:30]) == [3]
    assert watcher.after(second[30:] + first + reply(name, 9, at=LONG_AGO)) == [4]
    assert watcher.after("") == []
    watcher.file.write_text(second)
    assert watcher.after(reply(name, 3, output=5)) == [5]


def test_a_reply_that_is_still_growing_is_counted_when_it_is_whole(tmp_path):
    watcher = Watcher("claude", tmp_path / "talk.jsonl")
    watcher.after("", "start")

    assert watcher.after(reply("claude", 1, output=1, is_whole=False)) == []
    assert watcher.after(reply("claude", 1, output=70)) == [70]
    assert watcher.after(reply("claude", 2, output=6, is_whole=False)) == []
    assert watcher.after("", "pause") == [6]


@pytest.mark.parametrize(("name", "folder"), [("claude", "talk/subagents"), ("gemini", "talk")])
def test_sub_agents_are_counted_past_whatever_lies_beside_them(tmp_path, name, folder):
    watcher = Watcher(name, tmp_path / "talk.jsonl")
    watcher.after("", "start")
    (tmp_path / folder).mkdir(parents=True)
    os.mkfifo(tmp_path / folder / "pipe.jsonl")
    (tmp_path / folder / "folder.jsonl").mkdir()
    (tmp_path / folder / "child.jsonl").write_text(reply(name, 1, output=8))

    assert watcher.after("") == [8]
