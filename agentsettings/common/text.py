"""Turning what people type into names and lists."""

import re
from collections.abc import Callable, Iterable

from anyascii import anyascii
from django.core.validators import RegexValidator
from django.utils.text import slugify

SLUG_LENGTH = 64

validate_slug = RegexValidator(
    r"\A[a-z0-9][a-z0-9_-]*\Z",
    "Use lower-case letters, digits, hyphens and underscores, starting with a letter or digit.",
)


def derive_slug(name: str, *, fallback: str, taken: Callable[[str], bool] = lambda _: False) -> str:
    """A free ASCII handle for a name in any script."""
    words = re.sub(r"[./:]", " ", anyascii(name[:200]))
    stem = slugify(words)[:SLUG_LENGTH].strip("-_") or fallback
    slug, number = stem, 1
    while taken(slug):
        number += 1
        suffix = f"-{number}"
        slug = stem[: SLUG_LENGTH - len(suffix)] + suffix
    return slug


def split_words(entries: Iterable[str]) -> list[str]:
    """Entries split at commas and white space."""
    return [word for entry in entries for word in re.split(r"[\s,]+", entry) if word]


def one_line(text: str) -> str:
    return " ".join(text.split())


def unix_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
