"""A profile as a Claude Code subagent file, with no tool that the profile lacks."""

import re
from typing import Any

import yaml

from capabilities.mcps.selectors import servers_of
from capabilities.tools import RESERVED_SERVER_NAMES
from profiles.choices import Agent
from profiles.formats.claude_agent import COLORS, FOREIGN, READ_KEYS
from profiles.formats.writing import Exported
from profiles.models import SETTINGS, Profile
from profiles.policy import grants

NATIVE_TOOLS = {
    "read": ["Read", "Glob", "Grep"],
    "edit": ["Edit", "Write", "NotebookEdit"],
    "shell": ["Bash"],
    "web": ["WebFetch", "WebSearch"],
}
# A file that lists no tool gets them all, so one that reaches nothing stands in.
HARMLESS_TOOL = "TodoWrite"
# Keys that give powers beyond `tools`, and the native tools that must already cover those.
NEEDS = {"hooks": {"shell"}, "memory": {"read", "edit"}, "isolation": {"edit"}}
CARRIED = {
    *["slug", "description", "persona", "instructions", "native_tools", "capability_allowlist"],
    *["reasoning_effort", "max_turns", "unmapped_model", "allow_as_subagent", "name"],
}


def write(profile: Profile) -> Exported:
    tools, grants_left_out = _tools(profile)
    color = next((name for name, value in COLORS.items() if value == profile.color), None)
    model = profile.fixed_model if profile.default_agent == Agent.CLAUDE else None
    keys = {
        "name": profile.slug,
        "description": profile.description or profile.name,
        "tools": ", ".join(tools or [HARMLESS_TOOL]),
        "model": profile.unmapped_model or model,
        "effort": profile.reasoning_effort,
        "maxTurns": profile.max_turns,
        "color": color,
    }
    foreign = profile.foreign.get(FOREIGN, {})
    kept = {key: _typed(foreign[key]) for key in sorted(foreign) if _is_safe(key, profile)}
    stated = {key: value for key, value in keys.items() if value} | kept
    front_matter = yaml.safe_dump(stated, sort_keys=False, allow_unicode=True, width=10**6)
    body = "\n\n".join(filter(None, [profile.persona, profile.instructions]))

    carried = CARRIED | {
        "color" if color else "",
        *(["model_policy", "fixed_model"] if model else []),
    }
    blank = Profile()
    lost = [n for n in SETTINGS if n not in carried and getattr(profile, n) != getattr(blank, n)]
    omissions = {
        "Not carried over": lost,
        "Grants that Claude Code cannot hold": grants_left_out,
        "Left out, since they could allow more than the profile": sorted(foreign.keys() - kept),
    }
    notes = [f"{lead}: {', '.join(names)}." for lead, names in omissions.items() if names]
    if any(tool.startswith("mcp__") for tool in tools):
        notes.append("Claude Code calls MCP tools directly, without approvals or budgets.")
    return Exported({f"{profile.slug}.md": f"---\n{front_matter}---\n\n{body}\n".encode()}, notes)


def _tools(profile: Profile) -> tuple[list[str], list[str]]:
    tools = [tool for native in profile.native_tools for tool in NATIVE_TOOLS[native]]
    left_out = []
    for grant in profile.capability_allowlist:
        if names := _mcp_tools(profile, grant):
            tools += names
        elif grant != grants.BASELINE:
            left_out.append(grant)
    return tools, left_out


def _mcp_tools(profile: Profile, grant: str) -> list[str]:
    name, _, tool = grant.partition(".")
    server = servers_of(profile.workspace).filter(name=name).first()
    if name in RESERVED_SERVER_NAMES or "__" in name or (server and not server.enabled):
        return []
    names = [tool]
    known = list(server.tools.all()) if server else []
    if off := {each.name.lower() for each in known if not each.enabled or each.held_definition}:
        named = [each.name for each in known] if tool == "*" else names
        names = [each for each in named if each.lower() not in off]
    return [f"mcp__{name}__{each}" for each in names if re.fullmatch(r"[\w.-]+|\*", each)]


def _is_safe(key: str, profile: Profile) -> bool:
    if key == "permissionMode":
        return profile.foreign[FOREIGN][key] in ["default", "manual", "dontAsk"]
    is_covered = NEEDS.get(key, set()) <= set(profile.native_tools)
    return is_covered and key not in {*READ_KEYS, "mcpServers"}


def _typed(value: Any) -> Any:
    """Front matter is read as text, and `true` or `30` must not come back in quotes."""
    if isinstance(value, dict):
        return {key: _typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_typed(item) for item in value]
    is_literal = isinstance(value, str) and re.fullmatch(r"true|false|[1-9][0-9]{0,8}", value)
    return yaml.safe_load(value) if is_literal else value
