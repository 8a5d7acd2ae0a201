"""Claude Code's subagents, in `.claude/agents/`. Every other dialect understands its tools too."""

import re
from typing import Any

from profiles.formats.agents.definition import Dialect, Power, ServerTool, vocabulary

TOOLS = vocabulary(
    {
        Power.READ: "Read",
        Power.SOME_READING: "Glob Grep LS NotebookRead",
        Power.EDIT: "Edit Write MultiEdit",
        Power.SOME_EDITING: "NotebookEdit",
        Power.SHELL: "Bash",
        Power.SOME_RUNNING: "BashOutput KillShell KillBash PowerShell Monitor",
        Power.WEB: "WebFetch",
        Power.WEB_SEARCH: "WebSearch",
        Power.DELEGATE: "Agent Task",
        Power.SKILLS: "Skill",
        Power.BOOKKEEPING: """
            TodoWrite TodoRead TaskCreate TaskGet TaskList TaskUpdate TaskOutput TaskStop
            AskUserQuestion EnterPlanMode ExitPlanMode ToolSearch
        """,
    }
)
COLORS = {
    "red": "#dc2626",
    "blue": "#2563eb",
    "green": "#16a34a",
    "yellow": "#eab308",
    "purple": "#9333ea",
    "orange": "#ea580c",
    "pink": "#db2777",
    "cyan": "#0891b2",
}


def server_tool(name: str) -> ServerTool | None:
    if not name.lower().startswith("mcp__"):
        return None
    server, _, tool = name[len("mcp__") :].partition("__")
    return server, tool or "*"


def lacks(name: str) -> bool:
    """Whether no version can have this tool. Files often list a program, or a bare server."""
    is_like_a_tool = re.fullmatch(r"[A-Z][A-Za-z]+|.* .*", name) or server_tool(name)
    return not is_like_a_tool and name.lower() not in TOOLS


def are_hooks(value: Any) -> bool:
    """False for `pre` and `post` scripts, which some collections add and no client runs."""
    if not isinstance(value, dict):
        return bool(value)
    return any(not event.islower() or "'command':" in str(each) for event, each in value.items())


DIALECT = Dialect(
    client="Claude Code",
    tools=TOOLS,
    server_tool=server_tool,
    telltale_keys=frozenset({"permissionMode", "maxTurns", "initialPrompt", "isolation"}),
)
