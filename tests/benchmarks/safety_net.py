"""cc-safety-net, the hook that ours is compared with, started as Claude Code would start it."""

import json
import subprocess

import pytest

from tests.support.tools import PATH, TOOLS

PROGRAM = TOOLS / "hooks/node_modules/.bin/cc-safety-net"


def payload(command, checkout):
    return json.dumps(
        {
            "session_id": "benchmark",
            "hook_event_name": "PreToolUse",
            "cwd": str(checkout),
            "tool_name": "Bash",
            "tool_input": {"command": command},
        }
    )


def stops(command, *, checkout, home):
    """Whether it denies the command or asks about it, with its default settings. Nothing is run."""
    if not PROGRAM.exists():
        pytest.fail(f"cc-safety-net is not in {TOOLS}. Run `make bench-peers`.")
    answer = subprocess.run(
        [PROGRAM, "hook", "--coding-cli"],
        input=payload(command, checkout),
        cwd=checkout,
        env={"PATH": PATH, "HOME": str(home)},
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    decision = json.loads(answer or "{}").get("hookSpecificOutput", {}).get("permissionDecision")
    return decision in {"deny", "ask"}
