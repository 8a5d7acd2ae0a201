"""Characters that a database or a terminal must never be given."""

import re

UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def storable(text: str) -> str:
    return UNSTORABLE.sub("?", text)


def printable(text: str) -> str:
    """Text from a file or a model must not be able to drive the terminal."""
    return CONTROLS.sub("?", text.replace("\r\n", "\n"))
