"""What the bridge on a connected machine and the gateway say to each other, on top of MCP."""

from typing import Any, TypedDict

# A client asks for its lists before it has a session. The bridge then sends the machine's
# credential, and names in this header the project that the session will be in.
PROJECT_HEADER = "agentsettings-project"
GREETINGS = ("initialize", "server/discover")
# Each with the key of its result.
LISTS = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}
# Answered with `Beside`.
BESIDE = "agentsettings/beside"
# All that a machine's credential may ask for.
BEFORE_A_SESSION = frozenset({*GREETINGS, *LISTS, BESIDE})
CAPABILITIES = {
    "tools": {"listChanged": True},
    "prompts": {"listChanged": True},
    "resources": {"listChanged": True, "subscribe": True},
    "completions": {},
    "logging": {},
}


class Beside(TypedDict):
    """What the bridge is to run on its own machine. It gets a `Ticket` for each call."""

    servers: dict[str, dict[str, Any] | None]
    """All of the workspace's, with the settings of those that have a granted tool."""
    tools: dict[str, str]
    """From each tool's listed name to its dotted one, whether it is granted or not."""
    access: dict[str, Any]
    """Its rules say which arguments the gateway must see. See `profiles/policy/portable.py`."""
