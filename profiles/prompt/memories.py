"""The memories that a run starts with."""

from collections.abc import Iterator

from capabilities.memories.selectors import most_relevant
from capabilities.models import Memory
from profiles.memory import memories_for
from profiles.prompt.parts import Occasion, Part


def memory_parts(occasion: Occasion) -> Iterator[Part]:
    profile = occasion.profile
    reach = memories_for(profile, "auto", occasion.project, occasion.person)
    chosen = most_relevant(reach, occasion.task, profile.memory_policy["auto_limit"])
    if shared := [memory for memory in chosen if not memory.is_personal]:
        yield Part("Memories", _listing("What this team has learned:", shared))
    if own := [memory for memory in chosen if memory.is_personal]:
        text = _listing("Private notes of the person you work for:", own)
        yield Part("Personal memories", text, is_personal=True)


def _listing(heading: str, memories: list[Memory]) -> str:
    entries = (f"- {memory.name}: {memory.content}".replace("\n", "\n  ") for memory in memories)
    return "\n".join([heading, *entries])
