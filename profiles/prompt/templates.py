"""Instructions as a template over the profile's fragments."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from profiles.models import Profile

NOTE_PREFIX = "memory/"
LATEST_NOTE = "MEMORY_LATEST"
MOST_INSERTED = 262_144
MOST_NAMED = 10
BRACED = re.compile(r"\{([^{}\n]{1,80})\}")


@dataclass(frozen=True)
class Expansion:
    text: str
    warnings: list[str]


def instructions_of(profile: Profile) -> Expansion:
    if profile.instructions_are_template:
        return expand(profile.instructions, profile.fragments)
    return Expansion(profile.instructions, [])


def expand(template: str, fragments: Mapping[str, str]) -> Expansion:
    """One pass, so braces in a fragment are text. What cannot be filled in stays as written."""
    notes = [name for name in fragments if name.startswith(NOTE_PREFIX)]
    variables = {**fragments, LATEST_NOTE: fragments.get(max(notes, default=LATEST_NOTE), "")}
    room = MOST_INSERTED
    missing: list[str] = []
    too_long: list[str] = []

    def fill(braced: re.Match[str]) -> str:
        nonlocal room
        text = variables.get(braced[1])
        if text is not None and len(text) <= room:
            room -= len(text)
            return text
        if text is not None:
            too_long.append(braced[0])
        elif braced[1].isidentifier():
            missing.append(braced[0])
        return braced[0]

    text = BRACED.sub(fill, template)
    problems = {
        "No fragment has the name": missing,
        f"Fragments may add {MOST_INSERTED:,} characters in all": too_long,
    }
    return Expansion(
        text,
        [
            f"{why}, so the instructions keep {_some_of(names)} as written."
            for why, names in problems.items()
            if names
        ],
    )


def _some_of(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    rest = len(names[MOST_NAMED:])
    return ", ".join(names[:MOST_NAMED]) + (f" and {rest} more" if rest else "")
