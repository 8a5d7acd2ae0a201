"""Which side of a rollout a run is on."""

from hashlib import sha256
from random import Random

from governor.learning.models import Rollout
from governor.learning.rollouts.standings import running_rollout
from governor.runs.above import Side
from governor.runs.models import Purpose, Run, Source
from governor.runs.planning.sides import aspects_of

random = Random()


def side_for_launch(run: Run, *, agent: str | None, is_preview: bool) -> Side | None:
    """None if the run stays out. It is not saved yet."""
    if not run.profile or run.purpose != Purpose.WORK:
        return None
    if (rollout := running_rollout(run.profile)) is None:
        return None
    is_another_agent = agent not in {None, run.profile.default_agent}
    if is_another_agent and "model" in aspects_of(rollout.changes):  # It could not run that model.
        return None

    if run.interactive or run.source == Source.CLIENT:
        return side_of_person(rollout, run.person_id)
    if first := run.first_in_thread:  # A conversation keeps its prompt from one run to the next.
        began = first.plan.get("rollout")
        if not began or began["id"] != rollout.pk:
            return None
        return Side(rollout.pk, rollout.changes, on_trial=began["side"] == "trial")
    if is_preview:
        return Side(rollout.pk, rollout.changes, on_trial=False, is_yet_to_be_drawn=True)
    return Side(rollout.pk, rollout.changes, on_trial=random.randrange(100) < rollout.percent)


def side_of_person(rollout: Rollout, person_id: int) -> Side:
    """The same all through a rollout, and drawn afresh for the next."""
    place = int.from_bytes(sha256(f"{rollout.pk}.{person_id}".encode()).digest()) % 100
    return Side(rollout.pk, rollout.changes, on_trial=place < rollout.percent)
