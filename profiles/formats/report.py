"""What an import says about each thing it met."""

from dataclasses import dataclass, field
from enum import StrEnum


class Kind(StrEnum):
    PROFILE = "profile"
    SKILL = "skill"
    MCP = "mcp"
    PRESET = "preset"
    MODEL = "model"
    WORKSPACE = "workspace"


class Status(StrEnum):
    CREATED = "created"
    UPDATED = "updated"
    UNCHANGED = "unchanged"
    SKIPPED = "skipped"
    FAILED = "failed"

    @property
    def writes(self) -> bool:
        return self in {Status.CREATED, Status.UPDATED}


Outcome = tuple[Status, list[str]]
"""What saving did, and notes on it."""


@dataclass(frozen=True)
class Item:
    path: str
    kind: Kind
    name: str
    status: Status
    notes: list[str] = field(default_factory=list)
    gains_digest: str = field(default="", compare=False)
    """If it widens access: what a page sends back to say yes to exactly that."""
