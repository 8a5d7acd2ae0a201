"""Claude Code's tool names, as native tools and grants that never allow more than they did."""

import re
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError

from capabilities.tools import RESERVED_SERVER_NAMES
from profiles.formats.notes import unlisted_tools
from profiles.policy import grants

# Each native tool here stands for several of Claude Code's. It is given only for one that can
# already do what the others do: Read covers Grep, but Grep does not cover Read.
SUFFICIENT = {
    "read": {"read"},
    "edit": {"edit", "write", "multiedit"},
    "shell": {"bash"},
    "web": {"webfetch"},
}
FAMILIES = {
    "read": SUFFICIENT["read"] | {"glob", "grep", "ls", "notebookread"},
    "edit": SUFFICIENT["edit"] | {"notebookedit"},
    "shell": SUFFICIENT["shell"] | {"bashoutput", "killshell", "killbash", "powershell"},
    "web": SUFFICIENT["web"] | {"websearch"},
}
FAMILY_OF = {member: native for native, members in FAMILIES.items() for member in members}
ENTRY = re.compile(r"""[^\s,()\[\]"']+(?:\s*\([^)]*\)?)?""")


@dataclass(frozen=True)
class ToolAccess:
    native_tools: list[str]
    allowlist: list[str]
    notes: list[str]


def entries(key: str, value: Any) -> list[str]:
    """Names from a list or a string. Separators inside parentheses do not count."""
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise ValidationError(f"{key} must be a list of tool names.")
    return [entry for item in items for entry in ENTRY.findall(item)]


def translate(allowed: list[str] | None, denied: list[str]) -> ToolAccess:
    """`allowed` is None when the file inherits every tool."""
    denied_natives = {native for entry in denied for native in _natives_named_by(entry)}
    denied_mcp = [entry for entry in denied if _is_mcp(entry)]
    if "*" in denied:
        return ToolAccess([], [grants.BASELINE], ["The file denies every tool."])
    if allowed is None or "*" in allowed:
        natives = [native for native in FAMILIES if native not in denied_natives]
        # The read tier could include a tool that the file denies.
        allowlist = [grants.BASELINE] if denied_mcp else list(grants.FLOOR)
        return ToolAccess(natives, allowlist, [unlisted_tools(natives, allowlist)])

    named = {entry.lower() for entry in allowed}
    natives = [n for n, enough in SUFFICIENT.items() if enough & named and n not in denied_natives]
    allowlist, left_out = [], []
    for entry in allowed:
        grant = _grant(entry)
        if grant and not any(_overlap(grant, denial) for denial in denied_mcp):
            allowlist.append(grant)
        elif FAMILY_OF.get(entry.lower()) not in natives:
            left_out.append(entry)
    notes = [f"Tools not carried over: {', '.join(left_out)}."] if left_out else []
    # An empty allowlist would fall through to the workspace default.
    return ToolAccess(natives, allowlist or [grants.BASELINE], notes)


def _natives_named_by(denial: str) -> set[str]:
    name, is_pattern, _ = denial.partition("(")[0].strip().lower().partition("*")
    tools = (tool for tool in FAMILY_OF if tool == name or (is_pattern and tool.startswith(name)))
    return {FAMILY_OF[tool] for tool in tools}


def _is_mcp(entry: str) -> bool:
    return entry.lower().startswith("mcp__")


def _server_and_tool(entry: str) -> tuple[str, str]:
    server, _, tool = entry[len("mcp__") :].partition("__")
    return server.lower(), tool or "*"


def _grant(entry: str) -> str | None:
    if not _is_mcp(entry) or "(" in entry:
        return None
    server, tool = _server_and_tool(entry)
    grant = f"{server}.{tool}"
    # Someone else's server called "task" or "supacloud" must not unlock ours.
    return grant if server not in RESERVED_SERVER_NAMES and grants.is_well_formed(grant) else None


def _overlap(grant: str, denial: str) -> bool:
    """Whether the grant could cover something denied. Patterns are read as broadly as possible."""
    server, _, tool = grant.lower().partition(".")
    denied_server, denied_tool = _server_and_tool(denial.partition("(")[0].strip().lower())
    if "*" not in denied_server and server != denied_server:
        return False
    return "*" in tool + denied_tool or tool == denied_tool
