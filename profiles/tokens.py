"""Counting tokens offline. Exact for OpenAI's current models, an estimate for the others.

The counts are tiktoken's, and tests compare them. tiktoken itself would keep 75 MB in every worker.
"""

import binascii
import gzip
import heapq
from array import array
from collections import Counter
from functools import cache, lru_cache
from itertools import chain
from pathlib import Path

import regex

VOCABULARY = Path(__file__).parent / "data" / "o200k_base.tiktoken.gz"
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
_SLOTS = 2**19


def count_tokens(text: str) -> int:
    whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    slices = (whole[start : start + _SLICE] for start in range(0, len(whole), _SLICE))
    pieces = Counter(chain.from_iterable(regex.findall(PIECES, each) for each in slices))
    return sum(
        times * (_recalled if len(piece) <= _LONGEST_RECALLED else _merged)(piece)
        for piece, times in pieces.items()
    )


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
    """200,000 tokens in 4 MB: their bytes end to end, and a hash table of their ranks."""

    def __init__(self) -> None:
        packed, self._starts, self._slots = bytearray(), array("i", [0]), array("i", [-1]) * _SLOTS
        with gzip.open(VOCABULARY) as lines:
            for rank, line in enumerate(lines):
                token = binascii.a2b_base64(line.partition(b" ")[0])
                packed += token
                self._starts.append(len(packed))
                slot = hash(token) % _SLOTS
                while self._slots[slot] >= 0:
                    slot -= 1  # A negative index wraps round.
                self._slots[slot] = rank
        self._packed = bytes(packed)

    def rank_of(self, token: bytes) -> int | None:
        slot = hash(token) % _SLOTS
        while (rank := self._slots[slot]) >= 0:
            if self._packed[self._starts[rank] : self._starts[rank + 1]] == token:
                return rank
            slot -= 1
        return None


_vocabulary = cache(_Vocabulary)
