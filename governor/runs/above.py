"""What runs need from the rest of the governor, which they cannot import."""

from typing import TYPE_CHECKING, Protocol

from governor.runs.models import Judgement, Run
from profiles.models import Profile

if TYPE_CHECKING:
    from governor.runs.planning.plans import Choice


class Sequels(Protocol):
    """`governor/sequels.py` says what each of these does."""

    def choose_model(
        self, profile: Profile, agent: str, *, may_experiment: bool
    ) -> "Choice | None": ...
    def after_end(self, run: Run) -> None: ...
    def after_requeue(self, run: Run) -> None: ...
    def after_judgement(self, judgement: Judgement) -> None: ...


sequels: Sequels  # Set in `governor/apps.py`.
