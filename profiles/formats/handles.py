"""Slugs for imported names, such that two names never end up as one thing."""

import re
import unicodedata
from collections.abc import Iterable

from agentsettings.text import SLUG_LENGTH, derive_slug

NAME_LENGTH = 100
SPELT_OUT = str.maketrans({"#": " sharp ", "+": " plus "})
PUNCTUATION = re.compile(r"""[\s()\[\],.:/'"!?_-]+""")


class Handles:
    """The slugs of one kind of thing, in the workspace and in this import so far."""

    def __init__(self, names_by_slug: Iterable[tuple[str, str]], *, fallback: str) -> None:
        self.names, self.fallback = dict(names_by_slug), fallback

    def claim(self, title: str, notes: list[str], *, name: str | None = None) -> str:
        """The slug for a file's `title`. `name` is what it will be shown as, if that differs."""
        name = (name or title)[:NAME_LENGTH]
        wanted = derive_slug(title.translate(SPELT_OUT), fallback=self.fallback)
        if _slug_says_it_all(title):
            slug = wanted
        else:
            slug = self._namesake(title, name) or derive_slug(
                wanted, fallback=self.fallback, taken=self.names.__contains__
            )
        self.names.setdefault(slug, name)
        if slug != title:
            notes.append(f"Its internal name is “{slug}”.")
        return slug

    def _namesake(self, title: str, name: str) -> str | None:
        """What an earlier import made of it. Its slug alone could be another's."""
        spellings = (title, title.translate(SPELT_OUT))
        stems = tuple(derive_slug(s, fallback=self.fallback)[: SLUG_LENGTH - 8] for s in spellings)
        related = (slug for slug in self.names if slug.startswith(stems))
        return next((slug for slug in related if _folded(self.names[slug]) == _folded(name)), None)


def _slug_says_it_all(title: str) -> bool:
    return len(title) <= SLUG_LENGTH and bool(re.fullmatch(r"[a-z0-9]+", _folded(title)))


def _folded(name: str) -> str:
    return PUNCTUATION.sub("", unicodedata.normalize("NFKC", name).casefold())
