"""Masking a footprint: on a machine before it is sent, and on the server before it is kept."""

from collections.abc import Sequence
from typing import Any

from agentsettings.common.masks import MASK, mask, named_credentials_in


def masked_footprint(
    footprint: dict[str, Any], arguments: dict[str, Any], secrets: Sequence[str] = ()
) -> dict[str, Any]:
    # In `--password hunter2`, only the arguments show what that word is.
    named = named_credentials_in(arguments)
    named |= {each.replace("\\", "") for each in named}  # As the shell passes it on.
    hidden = [*secrets, *sorted(named)]
    masked: dict[str, Any] = mask(footprint, hidden)
    for command in masked.get("commands", ()):
        if "words" in command:
            command["words"] = [_without_any(word, named) for word in command["words"]]
    if "hosts" in masked:
        masked["hosts"] = mask(masked["hosts"], map(str.lower, hidden))
    return masked


def _without_any(word: str, credentials: set[str]) -> str:
    """For those too short for `mask` to look for."""
    user, colon, last = word.rpartition(":")
    return f"{user}{colon}{MASK}" if last in credentials else word
