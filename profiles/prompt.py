"""Composing the system prompt. Runs and the preview both use this."""

from dataclasses import dataclass
from functools import cached_property

from profiles.models import Profile
from profiles.tokens import count_tokens

SOURCES = ["persona", "instructions"]


@dataclass(frozen=True)
class Part:
    title: str
    text: str

    @cached_property
    def tokens(self) -> int:
        return count_tokens(self.text)


def compose(profile: Profile | None) -> list[Part]:
    if profile is None:
        return []
    parts = [Part("Persona", profile.persona), Part("Instructions", profile.instructions)]
    return [part for part in parts if part.text.strip()]


def system_prompt(parts: list[Part]) -> str:
    return "\n\n".join(part.text for part in parts)
