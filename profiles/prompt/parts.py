from dataclasses import dataclass
from functools import cached_property

from agentsettings.workspaces.models import Project, User
from profiles.models import Profile
from profiles.tokens import count_tokens


@dataclass(frozen=True)
class Occasion:
    """What a prompt is composed for. The preview has no project, person or task."""

    profile: Profile
    """Blank and unsaved for a run with no profile."""
    agent: str
    project: Project | None = None
    person: User | None = None
    task: str = ""


@dataclass(frozen=True)
class Part:
    title: str
    text: str
    is_personal: bool = False
    """Nobody but the run's person may read it."""

    @cached_property
    def tokens(self) -> int:
        return count_tokens(self.text)
