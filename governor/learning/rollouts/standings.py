"""Finding a profile's rollout, and describing how it stands."""

from dataclasses import dataclass
from functools import partial

from django.db.models import BigIntegerField, Case, QuerySet, When
from django.db.models.functions import Coalesce

from governor.learning.models import Observation, Rollout, RolloutStatus
from governor.learning.rollouts import sequential
from governor.learning.rollouts.sequential import (
    MOST_OUTCOMES,
    Outcome,
    Reading,
    Sample,
    Series,
    Tally,
    Verdict,
)
from governor.learning.statistics import Rate, rate
from profiles.models import Profile

# At a small share the present side has far more outcomes than the test needs.
MOST_READ = 1_000


@dataclass(frozen=True)
class SideFigures:
    runs: int
    """Those whose outcomes count as evidence."""
    success: Rate | None
    mean_cost: float | None


@dataclass(frozen=True)
class RolloutStanding:
    trial: SideFigures
    present: SideFigures
    history: SideFigures
    """The present version's outcomes from before the rollout."""
    verdict: Verdict | None
    progress: dict[str, float]
    """From 0 to 1, towards each of `worse`, `dearer` and `no_worse`."""
    would_decide: list[str]
    """Sentences. There are none once it has ended."""


def running_rollout(profile: Profile) -> Rollout | None:
    return profile.rollouts.filter(status=RolloutStatus.RUNNING).first()


def latest_rollout(profile: Profile) -> Rollout | None:
    return profile.rollouts.first()


def standing_of(rollout: Rollout) -> RolloutStanding:
    sample = sample_of(rollout)
    reading = sequential.read(sample)
    return RolloutStanding(
        trial=figures_of(sample.trial.plain),
        present=figures_of(sample.present.plain),
        history=figures_of(sample.history.plain),
        verdict=rollout.verdict or None,  # type: ignore[arg-type]
        progress=dict(reading.progress),
        would_decide=_would_decide(rollout, sample, reading) if rollout.is_running else [],
    )


def sample_of(rollout: Rollout) -> Sample:
    """Read afresh each time, so that a corrected rating counts as corrected."""
    observations = rollout.observations
    return Sample(
        trial=Series(outcomes_of(observations.filter(on_trial=True), MOST_READ)),
        present=Series(outcomes_of(observations.filter(on_trial=False), MOST_READ)),
        history=Series(Outcome(*each) for each in rollout.history),
        worth=rollout.profile.success_value_usd,
    )


def outcomes_of(observations: QuerySet[Observation], latest: int) -> list[Outcome]:
    """A person's sessions are all on one side, so even those vouched for count as theirs."""
    attended_by = Case(When(run__interactive=True, then="run__person"))
    person = Coalesce("word_of", attended_by, output_field=BigIntegerField())
    rows = observations.values_list("success", "cost", person)[:latest]
    return [Outcome(*row) for row in rows]


def figures_of(side: Tally) -> SideFigures:
    return SideFigures(round(side.runs), rate(round(side.wins), round(side.runs)), side.mean_cost)


def _would_decide(rollout: Rollout, sample: Sample, reading: Reading) -> list[str]:
    deadline = f"Unless it is promoted by {rollout.ends_at:%Y-%m-%d}, it is rolled back."
    if rollout.verdict:
        return ["It is waiting for a decision in the inbox.", deadline]
    sentences = []
    if reading.rests_on_one_person:
        sentences.append("The evidence rests on one person. It needs others' outcomes too.")
    else:
        until = partial(sequential.outcomes_until, sample=sample, share=rollout.percent / 100)
        if more := until("worse", success=False):
            failures = "One more failure" if more == 1 else f"About {more} more failures in a row"
            sentences.append(f"{failures} on the trial side would roll it back.")
        if more := until("no_worse", success=True):
            successes = "One more success" if more == 1 else f"About {more} more successes in a row"
            sentences.append(f"{successes} on the trial side would propose it.")
    if not sentences:
        sentences.append("It needs more outcomes on both sides.")
    if reading.progress["dearer"]:
        sentences.append("It is rolled back if it goes on costing more without doing better.")
    limit = f"After {MOST_OUTCOMES} outcomes on the trial side, the inbox asks for a decision."
    return [*sentences, limit, deadline]
