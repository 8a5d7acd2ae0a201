"""Copilot CLI, Cursor and VS Code: their payloads, and their settings.

Copilot CLI's payloads are as the pinned release sends them. The others' are from their manuals.
"""

import json
import posixpath
from itertools import combinations

import pytest

from governor.runner.everyday.clients import NAMES, client_named
from governor.runner.everyday.clients.base import Commands
from governor.runner.everyday.clients.senders import addressed, worded
from governor.runner.hooks.session import Session
from profiles.policy.machine import MOVABLE, Machine
from profiles.policy.starter import STARTER_RULES
from tests.profiles.policy.judging import call, under
from tests.support.editors import copilot, cursor, vscode

PATCH = "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n+x\n*** End Patch"
SHELL, READ, EDIT, WEB = (f"native.{name}" for name in ("shell", "read", "edit", "web"))
URL = "https://docs.example/a"
TASK, SWAP = {"command": "rm", "args": ["a b"]}, {"filePath": "a", "newString": "x"}
CALLS = {
    "copilot": [
        ("bash", {"command": "ls"}, SHELL, {"command": "ls"}),
        ("powershell", '{"command": "ls"}', SHELL, {"command": "ls"}),
        ("write_bash", {"input": "ls{enter}"}, SHELL, {"command": "ls\n"}),
        ("view", {"path": "a"}, READ, {"path": "a"}),
        ("grep", {"pattern": "x", "paths": ["a", "b"]}, READ, {"paths": ["a", "b"]}),
        ("rg", {"pattern": "x", "glob": ".env"}, READ, {"paths": [".", "./.env"]}),
        ("glob", {"pattern": "*.py", "paths": "a"}, READ, {"path": "a"}),
        ("create", {"path": "a", "file_text": "x"}, EDIT, {"path": "a"}),
        ("str_replace_editor", {"command": "insert", "path": "a"}, EDIT, {"path": "a"}),
        ("apply_patch", PATCH, EDIT, {"paths": ["a.py", "b.py"]}),
        ("web_fetch", {"url": URL}, WEB, {"url": URL}),
        ("task", {"prompt": "x"}, "native.other", {"name": "task"}),
        ("github-mcp-server-get_me", {}, "outside.github-mcp-server.get_me", {}),
    ],
    "cursor": [
        ("Shell", {"command": "ls"}, SHELL, {"command": "ls"}),
        ("Read", {"file_path": "a"}, READ, {"path": "a"}),
        ("Grep", {"pattern": "x", "file_path": "a"}, READ, {"path": "a"}),
        ("Write", {"file_path": "a", "content": "x"}, EDIT, {"path": "a"}),
        ("StrReplace", {"path": "a", "new_string": "x"}, EDIT, {"path": "a"}),
        ("Delete", {"file_path": "a"}, EDIT, {"path": "a"}),
        ("ApplyPatch", PATCH, EDIT, {"paths": ["a.py", "b.py"]}),
        ("WebFetch", {"url": URL}, WEB, {"url": URL}),
        ("Task", {"prompt": "x"}, "native.other", {"name": "Task"}),
    ],
    "vscode": [
        ("run_in_terminal", {"command": "ls"}, SHELL, {"command": "ls"}),
        ("send_to_terminal", {"command": "ls"}, SHELL, {"command": "ls"}),
        ("create_and_run_task", {"task": TASK}, SHELL, {"command": "rm 'a b'"}),
        ("run_task", {"id": "build"}, SHELL, {"command": "run_task build"}),
        ("read_file", {"filePath": "file:///a%20b"}, READ, {"path": "/a b"}),
        ("grep_search", {"query": "x", "includePattern": ".env"}, READ, {"paths": [".", "./.env"]}),
        ("list_dir", {"path": "a"}, READ, {"path": "a"}),
        ("create_file", {"filePath": "a", "content": "x"}, EDIT, {"path": "a"}),
        ("create_directory", {"dirPath": "a"}, EDIT, {"path": "a"}),
        ("editFiles", {"files": ["a", "b"]}, EDIT, {"paths": ["a", "b"]}),
        ("multi_replace_string_in_file", {"replacements": [SWAP]}, EDIT, {"path": "a"}),
        ("apply_patch", {"input": PATCH}, EDIT, {"paths": ["a.py", "b.py"]}),
        ("fetch_webpage", {"urls": [URL]}, WEB, {"url": URL}),
        ("mcp_db_run_query", {"a": 1}, "outside.db.run_query", {"a": 1}),
    ],
}  # fmt: skip
SENDERS = {"copilot": copilot, "cursor": cursor, "vscode": vscode}


class Tidy(Machine):
    real_path = staticmethod(posixpath.normpath)


def heard(name, payload, event="preToolUse", connected=NAMES, home="/nowhere"):
    hook = {"arguments": [] if name == "claude" else [event], "environment": {"HOME": str(home)}}
    return addressed(name, payload | {"hook": hook}, connected)


def asked(name, payload, effect="allow", **more):
    """The questions that a payload leads to, and the reply."""
    questions = []

    def judge(question, _):
        questions.append(question)
        return {"effect": effect, "reason": "Why."}

    client, usual = heard(name, payload, **more)
    session = Session(client.dialect, Tidy(), judge, {}, client.happening(usual).can_prompt)
    return questions, worded(payload, session.respond(usual, lambda: None))


@pytest.mark.parametrize("name", CALLS)
def test_each_tool_is_judged_by_what_it_does(name):
    for tool, given, *expected in CALLS[name]:
        [question], _ = asked(name, SENDERS[name](Machine.checkout, tool, given))
        assert [question["tool"], question["arguments"]] == expected, tool


@pytest.mark.parametrize(
    ("name", "tool", "no_objection", "to_an_ask"),
    [
        ("copilot", "bash", {}, "deny"),
        ("cursor", "Shell", {"permission": "allow"}, "deny"),
        ("vscode", "run_in_terminal", {}, "ask"),
    ],
)
def test_each_is_answered_in_its_own_words(name, tool, no_objection, to_an_ask):
    def decision(effect, given):
        reply = asked(name, SENDERS[name](Machine.checkout, tool, given), effect)[1]
        inner = reply.get("hookSpecificOutput", {}) if name == "vscode" else reply
        return inner.get("permission" if name == "cursor" else "permissionDecision")

    assert asked(name, SENDERS[name](Machine.checkout, tool, {"command": "ls"}))[1] == no_objection
    assert decision("deny", {"command": "ls"}) == "deny"
    assert decision("ask", {"command": "ls"}) == to_an_ask
    assert decision("allow", {"renamed": "ls"}) == "deny"


@pytest.mark.parametrize(
    ("sender", "tool", "loads"),
    [
        ("cursor", "Shell", ["claude", "cursor"]),
        ("vscode", "run_in_terminal", ["claude", "copilot", "vscode"]),
        ("copilot", "bash", ["copilot", "vscode"]),
    ],
)
def test_a_call_is_taken_once_whichever_clients_are_connected(sender, tool, loads):
    payload = SENDERS[sender]("/work", tool, {"command": "ls"})
    for connected in (c for size in (1, 2, 3) for c in combinations(loads, size)):
        takers = filter(None, (heard(name, payload, connected=connected) for name in connected))
        assert [client.name for client, _ in takers] == [sender], connected


def test_cursors_two_events_for_an_mcp_call_are_one_call():
    first = cursor("/work", "MCP:query", {"a": 1})
    second = cursor("/work", "query", '{"a": 1}', "beforeMCPExecution", mcp_server_name="db")
    assert heard("cursor", first) is None
    [question], _ = asked("cursor", second, event="beforeMCPExecution")
    assert (question["tool"], question["arguments"]) == ("outside.db.query", {"a": 1})
    # Claude's hook hears only the first.
    [question], _ = asked("claude", first, connected=["claude"])
    assert question["tool"] == "outside.unknown.query"


@pytest.mark.parametrize(
    ("name", "tool", "more", "file", "key"),
    [
        ("copilot", "agentsettings-hub__get", {}, ".mcp.json", "mcpServers"),
        ("vscode", "mcp_agentsettings_hub__get", {}, ".vscode/mcp.json", "servers"),
        (
            "cursor",
            "hub__get",
            {"event": "beforeMCPExecution", "mcp_server_name": "agentsettings"},
            ".cursor/mcp.json",
            "mcpServers",
        ),
    ],
)
def test_a_checkouts_server_does_not_pass_for_the_gateway(name, tool, more, file, key, tmp_path):
    def is_ours():
        payload = SENDERS[name](tmp_path, tool, {}, **more)
        client, usual = heard(name, payload, more.get("event", "preToolUse"))
        return client.calls_gateway(usual, [])

    assert is_ours()
    (tmp_path / file).parent.mkdir(exist_ok=True)
    for text in (json.dumps({key: {"agentsettings": {}}}), "{ broken"):
        (tmp_path / file).write_text(text)
        assert not is_ours()
        [problem] = client_named(name).problems({"HOME": "/nowhere"}, tmp_path)
        assert file in problem.what


@pytest.mark.parametrize(
    ("name", "file", "settings"),
    [
        ("copilot", ".copilot/settings.json", {"disableAllHooks": True}),
        ("vscode", "repo/.vscode/settings.json", {"chat.useHooks": False}),
        (
            "vscode",
            "repo/.vscode/settings.json",
            {"chat.hookFilesLocations": {"~/.copilot/hooks": False}},
        ),
    ],
)
def test_settings_that_switch_the_hook_off_are_reported(name, file, settings, tmp_path):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(json.dumps(settings))
    [problem] = client_named(name).problems({"HOME": str(tmp_path)}, tmp_path / "repo")
    assert file in problem.what


@pytest.mark.parametrize("moved", [{}, {name: f"/srv/{name}" for name in MOVABLE}])
@pytest.mark.parametrize("system", ["linux", "macos", "windows"])
def test_no_agent_may_change_a_file_that_connect_writes(system, moved):
    access, machine = under(*STARTER_RULES), Machine().with_moved_folders(moved)
    commands = Commands(["/bin/hook"], ["/bin/bridge"], system)
    for client in map(client_named, NAMES):
        entries = client.entries({"HOME": Machine.home} | moved, commands)
        for file in {entry.file.as_posix() for entry in entries + client.managed_entries(commands)}:
            assert call(access, EDIT, machine, path=file).rule_name == "hook-settings", file
