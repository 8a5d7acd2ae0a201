"""What staff may read of an audit event.

An agent can copy a personal memory into anything it writes: a tool's arguments, a question, the
name of a project. So text is shown only for the kinds of event named here, and a new kind
shows none.
"""

from typing import Any

from agentsettings.workspaces.models import AuditEvent
from governor.gateway.auditing import NO_SUCH_TOOL

WITHHELD = "(withheld)"
# Written by people, about things that staff can read anyway.
OPEN_KINDS = [
    "host_trust", "invitation", "member", "profile", "runner_token", "support", "token",
    "workspace",
]  # fmt: skip
# Named by people or by the app, but their details can hold a credential or an agent's words.
NAMED_KINDS = ["channel", "deploy_secret", "mcp", "run", "script", "secret"]
GATEWAY_KINDS = ["session", "tool"]
SHOWN = {
    "target": {*OPEN_KINDS, *NAMED_KINDS, *GATEWAY_KINDS},
    "rule": {*OPEN_KINDS, *GATEWAY_KINDS},
    "detail": {*OPEN_KINDS},
}


def kind_of(action: str) -> str:
    return action.partition(".")[0]


def shown(event: AuditEvent, column: str) -> Any:
    value = getattr(event, column)
    is_agents_word = column == "target" and event.rule == NO_SUCH_TOOL
    is_open = kind_of(event.action) in SHOWN[column] and not is_agents_word
    return value if is_open or not value else WITHHELD
