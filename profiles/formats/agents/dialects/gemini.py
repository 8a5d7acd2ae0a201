"""The subagents of Gemini CLI and of its fork Qwen Code, in `.gemini/agents/`, `.qwen/agents/`."""

import re
from collections.abc import Iterator

from capabilities.agents import Agent
from profiles.formats.agents.definition import (
    Definition,
    Dialect,
    Power,
    ServerTool,
    table,
    vocabulary,
)
from profiles.formats.agents.dialects import claude
from profiles.formats.notes import Cosmetic

TOOLS = claude.TOOLS | vocabulary(
    {
        Power.READ: "read_file read_many_files",
        Power.SOME_READING: "grep_search search_file_content list_directory",
        Power.EDIT: "write_file replace",
        Power.SHELL: "run_shell_command",
        Power.WEB: "web_fetch",
        Power.WEB_SEARCH: "google_web_search",
        Power.SKILLS: "activate_skill",
        Power.BOOKKEEPING: """
            write_todos ask_user enter_plan_mode exit_plan_mode complete_task update_topic
        """,
    }
)
# Qwen Code also takes the names that it displays.
QWEN_TOOLS = TOOLS | vocabulary(
    {
        Power.READ: "ReadFile ReadManyFiles",
        Power.SOME_READING: "ListFiles",
        Power.EDIT: "WriteFile",
        Power.SOME_EDITING: "notebook_edit",
        Power.SHELL: "Shell",
        Power.WEB_SEARCH: "web_search",
        Power.BOOKKEEPING: "todo_write ask_user_question tool_search tool_call",
    }
)
GEMINI_LIMITS = {"max_turns": "30", "timeout_mins": "10"}


def _server_tool(name: str) -> ServerTool | None:
    """Gemini cuts at the first underscore too. Its earlier versions wrote `server__tool`."""
    found = re.fullmatch(r"mcp_([^_]+)(?:_(.+))?", name) or re.fullmatch(
        r"(?!mcp_)(.+?)__(.+)", name
    )
    return (found[1], found[2] or "*") if found else None


def _default_limits(agent: Definition) -> Iterator[str]:
    agent.keys.pop("kind", None)
    for key, default in GEMINI_LIMITS.items():
        if key not in agent.keys:
            agent.keys[key] = default
            yield Cosmetic(f"It has no {key}, so it gets Gemini's own limit of {default}.")


def _run_config(agent: Definition) -> list[str]:
    """Qwen Code's earlier files hold the model and the limits one level down."""
    for outer, inner, key in [
        ("modelConfig", "model", "model"),
        ("runConfig", "max_turns", "maxTurns"),
        ("runConfig", "max_time_minutes", "timeout_mins"),
    ]:
        if inner in table(agent.keys.get(outer)):
            agent.keys.setdefault(key, agent.keys[outer].pop(inner))
        if agent.keys.get(outer) == {}:
            del agent.keys[outer]
    return []


DIALECT = Dialect(
    client="Gemini CLI",
    agent=Agent.GEMINI,
    tools=TOOLS,
    server_tool=_server_tool,
    telltale_keys=frozenset({"timeout_mins"}),
    read_own_keys=_default_limits,
)
QWEN = Dialect(
    client="Qwen Code",
    agent=Agent.QWEN,
    tools=QWEN_TOOLS,
    server_tool=_server_tool,
    telltale_keys=frozenset({"approvalMode", "modelConfig", "runConfig"}),
    read_own_keys=_run_config,
)
