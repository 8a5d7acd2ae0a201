"""What runs need from the rest of the governor, which they cannot import."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from governor.protocol.steps import StepBrief
from governor.runs.models import Run
from profiles.models import Profile


@dataclass(frozen=True)
class Choice:
    model: str
    reason: str
    alternatives: Sequence[str] = ()
    """The models that an experiment could have drawn instead."""


@dataclass(frozen=True)
class Side:
    rollout: int
    changes: Mapping[str, Any]
    """What the trial side gets, whichever side this is."""
    on_trial: bool
    is_yet_to_be_drawn: bool = False

    @property
    def values(self) -> Mapping[str, Any]:
        return self.changes if self.on_trial else {}


class Sequels(Protocol):
    """`governor/sequels.py` says what each of these does."""

    def choose_model(
        self, profile: Profile, agent: str, *, may_experiment: bool
    ) -> Choice | None: ...
    def choose_side(self, run: Run, *, agent: str | None, is_preview: bool) -> Side | None: ...
    def after_end(self, run: Run) -> None: ...
    def after_requeue(self, run: Run) -> None: ...
    def step_brief(self, run: Run) -> StepBrief | None: ...
    def has_steps_to_come(self, run: Run) -> bool: ...


sequels: Sequels  # Set in `governor/apps.py`.
