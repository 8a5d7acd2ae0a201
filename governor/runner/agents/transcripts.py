"""The files in which a CLI records its conversations, and so what an interactive run used."""

import json
from collections.abc import Iterator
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
            with path.open("rb") as file:
                file.seek(self.sizes.get(path, 0))
                yield from events_in(file)

    def _paths(self) -> list[Path]:
        return sorted(path for pattern in self.patterns for path in self.folder.glob(pattern))


def events_in(stream: IO[bytes] | None) -> Iterator[dict[str, Any]]:
    for line in stream or ():
        with suppress(ValueError):
            if isinstance(event := json.loads(line), dict):
                yield event
