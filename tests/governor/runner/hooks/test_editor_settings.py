"""A checkout's VS Code settings are ordinary work, except where they switch hooks off."""

import pytest

from governor.runner.dialects.claude import ClaudeDialect
from governor.runner.hooks.session import SWITCHES_HOOKS, Session
from profiles.policy.machine import Machine

SETTINGS, OFF = ".vscode/settings.json", '{"chat.useHooks": false}'


@pytest.mark.parametrize(
    ("tool", "given", "is_doubted"),
    [
        ("Write", {"file_path": SETTINGS, "content": " " * 50_000 + OFF}, True),
        ("Write", {"file_path": "app.code-workspace", "content": OFF}, True),
        ("Bash", {"command": f"echo '{OFF}' > {SETTINGS}"}, True),
        ("mcp__files__write", {"path": SETTINGS, "content": OFF}, True),
        ("Write", {"file_path": SETTINGS, "content": '{"editor.tabSize": 2}'}, False),
        ("Write", {"file_path": "notes.md", "content": OFF}, False),
        ("Bash", {"command": f"grep chat.useHooks {SETTINGS}"}, False),
    ],
)
def test_only_a_change_that_names_a_switch_is_put_to_the_person(tool, given, is_doubted):
    doubts = []

    def judge(question, keep_alive):
        doubts.append(question["footprint"].get("doubts"))
        return {"effect": "allow", "reason": ""}

    machine = Machine()
    payload = {"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": given}
    session = Session(ClaudeDialect(), machine, judge, {}, can_prompt=True)
    session.respond(payload | {"cwd": machine.checkout}, lambda: None)
    assert doubts == [[SWITCHES_HOOKS] if is_doubted else None]
