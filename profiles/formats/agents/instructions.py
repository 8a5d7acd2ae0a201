"""An agent's prompt, as a profile's instructions."""

import re
from collections.abc import Iterator
from typing import Any

from django.core.exceptions import ValidationError

from profiles.formats.agents.definition import Definition
from profiles.formats.notes import Cosmetic
from profiles.formats.writing import take_out_own_parts
from profiles.models import Profile
from profiles.prompt.templates import MOST_INSERTED
from profiles.validators import LONG_TEXT_BYTES

PART = re.compile(r"PART_\d+")
ALL_PARTS = re.compile(r"(\{PART_\d+\})+")
# A fragment's worth. It ends inside a word if it can, where no edit would trim white space off.
FRAGMENT = re.compile(r".{1,60000}(?:\Z|(?<=\S)(?=\S))|.{1,60000}", re.DOTALL)


def read(agent: Definition) -> Iterator[str]:
    text, skills = agent.instructions, agent.keys.get("skills")
    if len(text) > MOST_INSERTED:
        raise ValidationError(f"Its prompt has more than {MOST_INSERTED:,} characters.")
    names = skills.split(",") if isinstance(skills, str) else skills
    if names and isinstance(names, list) and all(isinstance(name, str) for name in names):
        request = f"Before you start, read these skills: {', '.join(map(str.strip, names))}."
        text = text if text.endswith(request) else f"{text}\n\n{request}".strip()
        yield "Skills are not preloaded here, so its instructions ask it to read them first."
    agent.values["instructions"] = text
    if _is_long(text):
        yield Cosmetic("Its prompt is over 64 KB, so the instructions join it from fragments.")


def fitted_to(existing: Profile | None, values: dict[str, Any]) -> dict[str, Any]:
    """The values, with a long prompt in fragments, and without those of an earlier import."""
    values, current = dict(values), existing if existing and not existing.built_in else Profile()
    own = {name: text for name, text in current.fragments.items() if not PART.fullmatch(name)}
    if _is_long(values["instructions"]):
        take_out_own_parts(values, current)
    if "instructions" not in values:
        return values
    if _is_long(values["instructions"]):
        parts = {f"PART_{n}": t for n, t in enumerate(FRAGMENT.findall(values["instructions"]), 1)}
        values["instructions"] = "".join(f"{{{name}}}" for name in parts)
        return values | {"fragments": own | parts, "instructions_are_template": True}
    if ALL_PARTS.fullmatch(current.instructions):
        return values | {"fragments": own, "instructions_are_template": False}
    return values


def _is_long(text: str) -> bool:
    return len(text.encode()) > LONG_TEXT_BYTES
