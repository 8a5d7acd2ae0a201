"""How a run's machine asks the gateway about a call to one of the CLI's own tools."""

from typing import Any, Literal, NotRequired, TypedDict

# A JSON-RPC method on `/mcp`, sent with the run's token and with no handshake. While a person is
# being asked, the reply is a stream of keep-alives, as for any held call.
METHOD = "agentsettings/judge"


class Asked(TypedDict):
    """The fields of a `Verdict` that asks."""

    rule: str
    rule_name: str
    remedy: str
    approver: str
    by_level: bool
    by_rule: bool
    pauses: bool
    teams: NotRequired[list[str]]


class Question(TypedDict):
    tool: str
    """`native.shell`, `native.read`, `native.edit`, `native.web`, `native.other` or `outside.*`."""
    arguments: dict[str, Any]
    """`command` for the shell, `path` or `paths` for files, `url` or `query` for the web, and
    `name` for any other tool. An outside tool's are its own. Never a file's content."""
    footprint: dict[str, Any]
    """A `Footprint`, as JSON."""
    can_prompt: bool
    """A person is at the CLI, and it can ask them itself."""
    change: NotRequired[str]
    """What an edit would write. It is shown to whoever is asked to approve it, and never logged."""
    objection: NotRequired[str]
    """Why the machine refuses it whatever the rules say. It asks only to have that logged."""
    asked: NotRequired[Asked]
    """A session's machine judged the whole call, and then withheld its text. The gateway's
    verdict on the rest may be stricter than this one, but never milder."""
    digest: NotRequired[str]
    """Of the whole call, under a key that stays on the machine. An approval is bound to it."""


class Answer(TypedDict):
    effect: Literal["allow", "ask", "deny"]
    """`ask` leaves it to the CLI's own prompt, and is given only if it `can_prompt`."""
    reason: str
    """Worded for the agent."""
