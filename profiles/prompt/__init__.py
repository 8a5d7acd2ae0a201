"""Composing the system prompt. Runs and the preview both use this."""

from profiles.prompt.base import base_prompt_of
from profiles.prompt.memories import memory_parts
from profiles.prompt.parts import Occasion, Part
from profiles.prompt.skills import skills_for, skills_part
from profiles.prompt.templates import instructions_of

__all__ = [
    "Occasion",
    "Part",
    "base_prompt_of",
    "compose",
    "instructions_of",
    "skills_for",
    "system_prompt",
]


def compose(occasion: Occasion) -> list[Part]:
    parts = [
        Part("Persona", occasion.profile.persona),
        Part("Instructions", instructions_of(occasion.profile).text),
        skills_part(occasion),
        *memory_parts(occasion),
    ]
    return [part for part in parts if part.text.strip()]


def system_prompt(parts: list[Part]) -> str:
    return "\n\n".join(part.text for part in parts)
