"""What the relay and the gateway say to each other, on top of MCP."""

from typing import Any, TypedDict

# Names the servers that a relay runs. The gateway then lists only their tools, and answers a call
# that it admits with a `Ticket`.
HEADER = "agentsettings-relay"
# Called like a tool, with a ticket's `id` and an `error`.
REPORT_FAILURE = "run.relay_failure"


class Ticket(TypedDict):
    """Permission for one call. Everyone who waited on the same approval gets the same ticket."""

    id: int
    server: str
    tool: str
    definition: dict[str, Any]
    """The tool's pinned definition. The relay makes no call if the server's own differs."""
    was_held: bool
    """A person approved it, so a repeat after a lost reply must not make it again."""
    masks_results: bool
