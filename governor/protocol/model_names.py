"""Telling whether two names are the same model, however each is spelled."""

import re

# Providers add these to a model's name: who serves it, and a date, a version or a window's size.
BEFORE = re.compile(r".*/|^([a-z-]+\.)?anthropic\.")
AFTER = re.compile(r"([-@](\d{8}|\d{4}-\d\d-\d\d|latest)|-v\d+:\d+|\[\w+\])+$")


def is_same(known: str, used: str) -> bool:
    """Either may be an alias of one word, such as `sonnet`."""
    one, other = (AFTER.sub("", BEFORE.sub("", name.lower())) for name in (known, used))
    ones, others = re.split(r"[-.]", one), re.split(r"[-.]", other)
    is_alias = (one.isalpha() and one in others) or (other.isalpha() and other in ones)
    return ones == others or is_alias
