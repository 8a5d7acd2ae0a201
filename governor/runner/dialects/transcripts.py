"""Reading the files in which a CLI records its conversations, and so the tokens that it used.

The agent can write to these files too, so nothing in them is sure to have its usual shape.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from governor.protocol.outcomes import Request


@dataclass(frozen=True)
class Reply:
    """A model's reply. A transcript may hold one several times, and the last is the fullest."""

    id: str
    request: Request
    is_whole: bool = True
    """False if it was written while the model was still answering."""


def requests_of(replies: Iterable[Reply | None]) -> list[Request]:
    return list({reply.id: reply.request for reply in replies if reply}.values())


def events_in(lines: Iterable[bytes] | None) -> Iterator[dict[str, Any]]:
    for line in lines or ():
        with suppress(ValueError, RecursionError):
            if isinstance(event := json.loads(line), dict):
                yield event


def is_since(moment: float, event: Mapping[str, Any]) -> bool:
    """Every CLI stamps its events in UTC, in a form that can be compared as text."""
    stamp = datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds")
    return isinstance(at := event.get("timestamp"), str) and at >= stamp


def model_in(name: object) -> str:
    """A model's name from a transcript, or "" if it does not look like one."""
    return name if isinstance(name, str) and re.fullmatch(r"[!-~]{1,200}", name) else ""


def count(usage: object, *keys: str) -> int:
    return total([usage], *keys) if isinstance(usage, dict) else 0


def total(usages: Iterable[Mapping[str, Any]], *keys: str) -> int:
    figures = (usage.get(key) for usage in usages for key in keys)
    return sum(figure for figure in figures if isinstance(figure, int) and figure > 0)
