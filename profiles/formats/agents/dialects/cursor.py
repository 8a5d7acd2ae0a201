"""Cursor's subagents, in `.cursor/agents/`. They list no tools, and `readonly` is the one limit."""

from profiles.formats.agents.definition import Dialect, Power, vocabulary
from profiles.formats.agents.dialects import claude

DIALECT = Dialect(
    client="Cursor",
    # Cursor ignores a list of tools, but a file that has one means it.
    tools=claude.TOOLS | vocabulary({Power.SHELL: "Shell", Power.EDIT: "StrReplace"}),
    server_tool=claude.server_tool,
    telltale_keys=frozenset({"readonly", "is_background"}),
)
