"""Counting tokens offline. Exact for OpenAI's current models, an estimate for the others.

The counts are tiktoken's, and tests compare them. tiktoken itself would keep 75 MB in every worker.
"""

import binascii
import heapq
import mmap
from bisect import bisect_right
from collections import Counter
from functools import cache, lru_cache
from itertools import chain
from pathlib import Path

import regex

VOCABULARY = Path(__file__).parent / "data" / "o200k_base.txt"
LONGEST_TOKEN_BYTES = 128

# How o200k_base splits text before merging. It is part of the encoding's definition.
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
PIECES = (
    f"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# Long texts are counted in slices, which bounds the memory that one endless word can take.
_SLICE = 70_000
_LONGEST_RECALLED = 32
_BLOCK_BYTES = 1024


def count_tokens(text: str) -> int:
    whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    slices = (whole[start : start + _SLICE] for start in range(0, len(whole), _SLICE))
    pieces = Counter(chain.from_iterable(regex.findall(PIECES, each) for each in slices))
    total = sum(
        times * (_recalled if len(piece) <= _LONGEST_RECALLED else _merged)(piece)
        for piece, times in pieces.items()
    )
    _vocabulary().put_down()
    return total


def exceeds(text: str, limit: int) -> bool:
    """Settles texts that are far too short or far too long without encoding them."""
    size = len(text.encode())
    return size > limit and (size > limit * LONGEST_TOKEN_BYTES or count_tokens(text) > limit)


def _merged(piece: str) -> int:
    """How many tokens are left after joining neighbours, lowest rank first, until none join."""
    data, rank_of = piece.encode(), _vocabulary().rank_of
    if rank_of(data) is not None:
        return 1
    size = count = len(data)
    # By the offset at which a token starts: where it ends, and where the one before it starts.
    ends, previous = list(range(1, size + 2)), list(range(-1, size))
    pairs: list[tuple[int, int, int]] = []

    def offer(start: int) -> None:
        if start >= 0 and ends[start] < size:
            end = ends[ends[start]]
            if (rank := rank_of(data[start:end])) is not None:
                heapq.heappush(pairs, (rank, start, end))

    for start in range(size):
        offer(start)
    while pairs:
        _, start, end = heapq.heappop(pairs)
        if (middle := ends[start]) and ends[middle] == end:  # Neither has joined another since.
            ends[start], ends[middle], previous[end] = end, 0, start
            count -= 1
            offer(previous[start])
            offer(start)
    return count


_recalled = lru_cache(maxsize=4096)(_merged)


class _Vocabulary:
    """Its lines are sorted, so the file is searched in place, by the first line of each block."""

    def __init__(self) -> None:
        with VOCABULARY.open("rb") as file:
            self._text = text = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        blocks = range(0, len(text), _BLOCK_BYTES)
        self._starts = [*(text.rfind(b"\n", 0, at) + 1 for at in blocks), len(text)]
        self._firsts = [text[start : text.find(b" ", start) + 1] for start in self._starts[:-1]]

    def rank_of(self, token: bytes) -> int | None:
        name = binascii.b2a_base64(token, newline=False) + b" "
        block = max(bisect_right(self._firsts, name) - 1, 0)
        lines = b"\n" + self._text[self._starts[block] : self._starts[block + 1]]
        _, is_there, rest = lines.partition(b"\n" + name)
        return int(rest[: rest.index(b"\n")]) if is_there else None

    def put_down(self) -> None:
        """Leaves the file to the system's cache, which holds it once for all workers."""
        self._text.madvise(mmap.MADV_DONTNEED)


_vocabulary = cache(_Vocabulary)
