"""Who sent a payload, since some clients also run the hooks in another's settings."""

from collections.abc import Collection

from governor.runner.everyday.clients import client_named, copilot, cursor, editor, vscode
from governor.runner.everyday.clients.base import Client
from governor.runner.hooks.dialect import Json

# Whose hooks each one runs. The first of them that is connected takes its events.
RUNS_HOOKS_OF: dict[editor.Editor, tuple[str, ...]] = {
    cursor.CLIENT: ("cursor", "claude"),
    vscode.CLIENT: ("vscode", "copilot", "claude"),
    copilot.CLIENT: ("copilot", "vscode"),
}


def addressed(name: str, payload: Json, connected: Collection[str]) -> tuple[Client, Json] | None:
    """For a payload that `name`'s hook got: its sender, and the payload in the usual shape.

    None if another of our hooks takes the same event.
    """
    for sender, names in RUNS_HOOKS_OF.items():
        if name in names and sender.sent(payload):
            is_taken = any(other in connected for other in names[: names.index(name)])
            is_later_part = editor.event_argument(payload).isdecimal()
            if is_taken or is_later_part or cursor.CLIENT.is_repeated(payload):
                return None
            return sender, sender.usual(payload)
    return client_named(name), payload


def worded(payload: Json, reply: Json) -> Json:
    """The reply as the payload's sender takes it. An empty one is no objection."""
    return cursor.CLIENT.worded(payload, reply) if cursor.CLIENT.sent(payload) else reply
