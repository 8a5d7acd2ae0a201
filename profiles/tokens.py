"""Counting tokens offline. Exact for OpenAI's current models, an estimate for the others."""

import base64
import gzip
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import tiktoken

VOCABULARY = Path(__file__).parent / "data" / "o200k_base.tiktoken.gz"
LONGEST_TOKEN_BYTES = 128

# How o200k_base splits text before merging. It is part of the encoding's definition.
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_PIECES = (
    f"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# tiktoken panics on very long runs of white space, so long texts are counted in slices.
_SLICE = 70_000


@cache
def _encoding() -> "tiktoken.Encoding":
    import tiktoken

    with gzip.open(VOCABULARY) as lines:
        ranks = {base64.b64decode(token): int(rank) for token, rank in map(bytes.split, lines)}
    return tiktoken.Encoding(
        "o200k_base", pat_str=_PIECES, mergeable_ranks=ranks, special_tokens={}
    )


def count_tokens(text: str) -> int:
    slices = (text[start : start + _SLICE] for start in range(0, len(text), _SLICE))
    return sum(len(_encoding().encode_ordinary(piece)) for piece in slices)


def exceeds(text: str, limit: int) -> bool:
    """Settles texts that are far too short or far too long without encoding them."""
    size = len(text.encode())
    return size > limit and (size > limit * LONGEST_TOKEN_BYTES or count_tokens(text) > limit)
