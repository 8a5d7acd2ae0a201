"""Wording what an import or an export had to change or leave out."""

from collections.abc import Iterable, Iterator

from agentsettings.common.text import one_line
from profiles.models import SETTINGS


class Cosmetic(str):
    """A note that reports no loss: the agent behaves as its file says, and may do what it says.

    Any other note counts as a loss.
    """

    __slots__ = ()


def naming(what: str, names: Iterable[str]) -> Iterator[str]:
    """The note “what: a, b.”, or no note if there are no names."""
    if listed := ", ".join(names):
        yield f"{what}: {listed}."


def mentioning(what: str, names: Iterable[str]) -> Iterator[str]:
    """`naming`, for a cosmetic note."""
    return map(Cosmetic, naming(what, names))


def unlisted_tools(natives: list[str], allowlist: list[str]) -> str:
    return Cosmetic(
        "The file does not list its tools. Of the CLI's own, it gets "
        f"{', '.join(natives) or 'none'}. Of MCP tools, it gets only {allowlist[-1]}."
    )


def fitted(setting: str, text: str, notes: list[str]) -> str:
    """The text on one line, cut to what the profile's setting holds."""
    text, longest = one_line(text), SETTINGS[setting].field.max_length or 0
    if len(text) <= longest:
        return text
    notes.append(f"The {setting} was cut to {longest:,} characters.")
    return text[: longest - 1] + "…"
