"""Counting each request to a model once, from transcripts that are still being written."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from governor.protocol.outcomes import Request
from governor.runner.dialects.transcripts import Reply, events_in, is_since
from governor.runner.hooks.dialect import Json

# A CLI repeats only its recent replies, and a session's progress should stay small.
REMEMBERED_REPLIES = 2_000
ID_LENGTH = 16


def new_requests(
    files: Iterable[Path], reply_in: Callable[[Json], Reply | None], progress: Json, *, idle: bool
) -> list[Request]:
    """Those since the last look at these files, or at any that an earlier look was given.

    A resumed or forked conversation's file starts with replies from before the session, which
    are left out. A reply that may yet grow is kept back until the next begins, or the agent is
    `idle`.
    """
    since = progress.setdefault("since", time.time())
    offsets, waiting = progress.setdefault("offsets", {}), progress.setdefault("waiting", {})
    counted = dict.fromkeys(progress.get("counted", []))
    latest, whole = progress.setdefault("latest", {}), set()
    for file in dict.fromkeys([*offsets, *map(str, files)]):
        for event in events_in(_new_lines(file, offsets)):
            if (reply := reply_in(event)) is None or not is_since(since, event):
                continue
            if (name := reply.id[-ID_LENGTH:]) not in counted:
                waiting[name] = asdict(reply.request)
                if (before := latest.get(file, name)) != name:
                    whole.add(before)
                latest[file] = name
                if reply.is_whole:
                    whole.add(name)
    ready = [name for name in waiting if idle or name in whole]
    progress["counted"] = [*counted, *ready][-REMEMBERED_REPLIES:]
    requests = [Request(**waiting.pop(name)) for name in ready]
    # A CLI records its own error messages as replies that used nothing.
    return [request for request in requests if request.input_tokens or request.output_tokens]


def _new_lines(file: str, offsets: dict[str, int]) -> Iterator[bytes]:
    """A last line with no end is left for the next look."""
    offset = offsets.setdefault(file, 0)
    with suppress(OSError, ValueError):
        # A pipe has no size, so it is never opened.
        if (size := os.stat(file).st_size) in {0, offset}:  # noqa: PTH116
            return
        with Path(file).open("rb") as stream:
            offsets[file] = stream.seek(offset if offset < size else 0)
            for line in stream:
                if not line.endswith(b"\n"):
                    break
                offsets[file] += len(line)
                yield line
