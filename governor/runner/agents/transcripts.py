"""The files in which a CLI records its conversations, and so what an interactive run used.

The agent can write to them too, so nothing in them is sure to have its usual shape.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any


class Transcripts:
    """Made before the CLI starts, so that a resumed conversation is not counted again."""

    def __init__(self, folder: Path, *patterns: str) -> None:
        self.folder, self.patterns = folder, patterns
        self.sizes = {path: path.stat().st_size for path in self._paths()}

    def new_events(self) -> Iterator[dict[str, Any]]:
        for path in self._paths():
            with suppress(OSError), path.open("rb") as file:
                file.seek(self.sizes.get(path, 0))
                yield from events_in(file)

    def _paths(self) -> list[Path]:
        found = (path for pattern in self.patterns for path in self.folder.glob(pattern))
        return sorted(filter(os.path.isfile, found))


def events_in(stream: IO[bytes] | None) -> Iterator[dict[str, Any]]:
    for line in stream or ():
        with suppress(ValueError, RecursionError):
            if isinstance(event := json.loads(line), dict):
                yield event


def model_in(name: object) -> str:
    return name if isinstance(name, str) and re.fullmatch(r"[!-~]{1,200}", name) else ""


def count(usage: object, *keys: str) -> int:
    return total([usage], *keys) if isinstance(usage, dict) else 0


def total(usages: Iterable[Mapping[str, Any]], *keys: str) -> int:
    figures = (usage.get(key) for usage in usages for key in keys)
    return sum(figure for figure in figures if isinstance(figure, int) and figure > 0)
