"""How far someone's import has got. One request imports, and others ask."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

from django.core.cache import cache

from agentsettings.workspaces.access import Actor

SECONDS_BETWEEN_REPORTS = 0.2
SECONDS_KEPT = 60

T = TypeVar("T")


@dataclass(frozen=True)
class Progress:
    done: int = 0
    total: int = 0
    """Files. It is 0 when no import is under way."""


def progress_of(actor: Actor) -> Progress:
    return Progress(*cache.get(_key(actor), ()))


def tracked(actor: Actor, work: list[T]) -> Iterator[T]:
    reported_at = time.monotonic()
    try:
        for done, each in enumerate(work):
            if time.monotonic() - reported_at >= SECONDS_BETWEEN_REPORTS:
                cache.set(_key(actor), (done, len(work)), SECONDS_KEPT)
                reported_at = time.monotonic()
            yield each
    finally:
        cache.delete(_key(actor))


def _key(actor: Actor) -> str:
    return f"import-progress:{actor.workspace.pk}:{actor.user.pk}"
