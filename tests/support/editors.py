"""The payload that each of Copilot CLI, Cursor and VS Code sends before a call."""


def copilot(directory, tool, given, **more):
    common = {"sessionId": "copilot-1", "timestamp": 1798614952105, "cwd": str(directory)}
    return common | {"toolName": tool, "toolArgs": given} | more


def cursor(directory, tool=None, given=None, event="preToolUse", **more):
    common = {
        "conversation_id": "cursor-1",
        "generation_id": "turn-1",
        "model": "composer-2",
        "hook_event_name": event,
        "cursor_version": "3.12.29",
        "workspace_roots": [str(directory)],
        "transcript_path": None,
    }
    return common | ({"tool_name": tool, "tool_input": given} if tool else {}) | more


def vscode(directory, tool=None, given=None, event="PreToolUse", **more):
    common = {
        "timestamp": "2026-02-09T10:30:00.000Z",
        "cwd": str(directory),
        "session_id": "vscode-1",
        "hook_event_name": event,
    }
    return common | ({"tool_name": tool, "tool_input": given} if tool else {}) | more
