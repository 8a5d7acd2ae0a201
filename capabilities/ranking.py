"""Searching memories by BM25. It uses no dictionary, so it works in any language."""

import math
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping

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


def scores(query: str, documents: Mapping[int, str]) -> dict[int, float]:
    """A score for each document, given as its terms joined by spaces. 0 means no match."""
    wanted = set(terms_of(query[:MAX_QUERY_LENGTH]))
    lengths = {key: terms.count(" ") + 1 for key, terms in documents.items()}
    matches = {
        key: Counter(filter(wanted.__contains__, terms.split())) for key, terms in documents.items()
    }
    holders = Counter(term for found in matches.values() for term in found)
    rarity = {term: math.log((len(documents) + 1) / (n + 0.5)) for term, n in holders.items()}
    mean_length = sum(lengths.values()) / max(len(lengths), 1)

    def score(key: int) -> float:
        damping = SATURATION * (1 - LENGTH_WEIGHT + LENGTH_WEIGHT * lengths[key] / mean_length)
        return sum(rarity[term] * n / (n + damping) for term, n in matches[key].items())

    return {key: score(key) for key in documents}
