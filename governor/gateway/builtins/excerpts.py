"""Bounded views of long texts, for an agent to read and search."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

PAGE_LENGTH = 16_000
MAX_MATCHES = 30
AROUND_A_MATCH = 100


def page_of(text: str, offset: int) -> dict[str, Any]:
    end = offset + PAGE_LENGTH
    return {
        "text": text[offset:end],
        "length": len(text),
        "next_offset": end if end < len(text) else None,
    }


def search(texts: Iterable[tuple[dict[str, Any], str]], query: str) -> dict[str, Any]:
    """Each text comes with the keys that say where it is. The query is literal, in any case."""
    matches = list(islice(_matches(texts, query), MAX_MATCHES + 1))
    return {"matches": matches[:MAX_MATCHES], "has_more": len(matches) > MAX_MATCHES}


def _matches(texts: Iterable[tuple[dict[str, Any], str]], query: str) -> Iterator[dict[str, Any]]:
    pattern = re.compile(re.escape(query), re.IGNORECASE)
    for place, text in texts:
        for match in pattern.finditer(text):
            start, end = match.span()
            excerpt = text[max(start - AROUND_A_MATCH, 0) : end + AROUND_A_MATCH]
            yield place | {"offset": start, "excerpt": excerpt}
