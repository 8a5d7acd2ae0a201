"""Searching memories and tools by BM25. It uses no dictionary, so it works in any language."""

import math
import re
import string
import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

STEM_LENGTH = 6
MAX_QUERY_LENGTH = 20_000
SATURATION, LENGTH_WEIGHT = 1.2, 0.75

# Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean, where spaces do not mark every word.
UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af"
# The characters that end a word. Matching \w instead would split Indic words at their vowel signs.
BREAKS = re.escape(string.punctuation) + r"\s\x00-\x1f¡«»¿،؛؟।\u2000-\u206f\u3000-\u303f"
RUNS = re.compile(f"([{UNSPACED}]+)|([^{UNSPACED}{BREAKS}]+)")


def terms_of(text: str) -> Iterator[str]:
    """The first letters of each word, in place of its stem. Unspaced text gives character pairs."""
    for unspaced, word in RUNS.findall(unicodedata.normalize("NFKC", text).casefold()):
        if word:
            yield (word.removesuffix("s") if len(word) > 3 else word)[:STEM_LENGTH]
        else:
            yield from (unspaced[at : at + 2] for at in range(max(len(unspaced) - 1, 1)))


class Index:
    """Documents, each a key and its terms, arranged so that a search reads only its matches."""

    def __init__(
        self, documents: Iterable[tuple[int, list[str]]], only: set[str] | None = None
    ) -> None:
        """An index that is for one query needs `only` that query's terms."""
        self._lengths: dict[int, int] = {}
        self._occurrences: dict[str, array[int]] = defaultdict(lambda: array("q"))
        for key, terms in documents:
            self._lengths[key] = len(terms) or 1
            for term in terms if only is None else filter(only.__contains__, terms):
                self._occurrences[term].append(key)
        self._mean_length = sum(self._lengths.values()) / max(len(self._lengths), 1)

    def scores(self, wanted: set[str]) -> dict[int, float]:
        """Of the documents that hold any of the terms."""
        found: dict[int, float] = defaultdict(float)
        for term in sorted(wanted):
            holders = Counter(self._occurrences.get(term, ()))
            rarity = math.log((len(self._lengths) + 1) / (len(holders) + 0.5))
            for key, n in holders.items():
                length = self._lengths[key] / self._mean_length
                damping = SATURATION * (1 - LENGTH_WEIGHT + LENGTH_WEIGHT * length)
                found[key] += rarity * n / (n + damping)
        return found


def scores(query: str, documents: Mapping[int, str]) -> dict[int, float]:
    """A score for each document, given as its terms joined by spaces. 0 means no match."""
    wanted = set(terms_of(query[:MAX_QUERY_LENGTH]))
    index = Index(((key, terms.split()) for key, terms in documents.items()), only=wanted)
    return dict.fromkeys(documents, 0.0) | index.scores(wanted)
