"""What `tools/list` shows. It changes what a model reads up front, never what it may call."""

from collections.abc import Iterable
from dataclasses import replace
from textwrap import shorten

from capabilities.tools import Tool
from profiles.policy.access import Access

TOOL_SEARCH = "Tool search turned on in the profile"
SEARCH, CALL = "tool.search", "tool.call"
# Prompts and CLIs name these, or a model would never think to look for them.
UP_FRONT = frozenset(
    {
        *("run.ask", "run.report", "run.evidence", "run.verdict", "task.return"),
        *("skill.read", "skill.search", "thread.read", "thread.search"),
        *("workspace.write_file", "workspace.commit"),
    }
)
GROUPS_LENGTH = 400


def listed_among(shown: list[Tool], access: Access, tools: Iterable[Tool]) -> list[Tool]:
    """Of the tools that are offered, all, or with tool search, the few that lead to the rest.

    A server beside the agent is listed whole, because only its relay can call it.
    """
    if TOOL_SEARCH not in access.switches:
        return shown
    # A server named `tool` from before that name was reserved keeps all its tools.
    if any(tool.server_id and tool.name in {SEARCH, CALL} for tool in tools):
        return [tool for tool in shown if tool.needs != TOOL_SEARCH]
    deferred = [tool for tool in shown if _is_deferred(tool)]
    return [_leading_to(deferred, tool) for tool in shown if not _is_deferred(tool)]


def _is_deferred(tool: Tool) -> bool:
    return not (tool.name in UP_FRONT or tool.beside_agent or tool.needs == TOOL_SEARCH)


def _leading_to(deferred: list[Tool], tool: Tool) -> Tool:
    """Tells the model what there is to find, and its client what a call could do."""
    if tool.name == SEARCH:
        servers_first = sorted({(each.server_id is None, each.server) for each in deferred})
        groups = shorten(", ".join(name for _, name in servers_first), GROUPS_LENGTH)
        description = f"{tool.definition['description']} There are tools for: {groups}."
        return replace(tool, definition={**tool.definition, "description": description})
    if tool.name == CALL:
        hints = {
            "readOnlyHint": not any(each.writes for each in deferred),
            "destructiveHint": any(each.destructive for each in deferred),
        }
        return replace(tool, definition={**tool.definition, "annotations": hints})
    return tool
