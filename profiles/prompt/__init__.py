"""Composing the system prompt. Runs and the preview both use this."""

from profiles.prompt.memories import memory_parts
from profiles.prompt.parts import Occasion, Part
from profiles.prompt.skills import skills_for, skills_part

__all__ = ["SOURCES", "Occasion", "Part", "compose", "skills_for", "system_prompt"]

SOURCES = ["persona", "instructions"]


def compose(occasion: Occasion) -> list[Part]:
    parts = [
        Part("Persona", occasion.profile.persona),
        Part("Instructions", occasion.profile.instructions),
        skills_part(occasion),
        *memory_parts(occasion),
    ]
    return [part for part in parts if part.text.strip()]


def system_prompt(parts: list[Part]) -> str:
    return "\n\n".join(part.text for part in parts)
