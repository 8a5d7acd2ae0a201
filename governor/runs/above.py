"""What runs need from the rest of the governor, which they cannot import."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from governor.runs.models import Run
from profiles.models import Profile


@dataclass(frozen=True)
class Choice:
    model: str
    reason: str
    alternatives: Sequence[str] = ()
    """The models that an experiment could have drawn instead."""


class Sequels(Protocol):
    """`governor/sequels.py` says what each of these does."""

    def choose_model(
        self, profile: Profile, agent: str, *, may_experiment: bool
    ) -> Choice | None: ...
    def after_end(self, run: Run) -> None: ...
    def after_requeue(self, run: Run) -> None: ...


sequels: Sequels  # Set in `governor/apps.py`.
