"""How soon a rollout is decided, and how often wrongly. Every run is seeded.

Each simulated rollout goes through the server's own test until its first verdict. `World` has the
usual conditions, and runs are counted on the trial side.

The first median is of 1,000 bad changes, and the others are of 200. Each share of harmless changes
is of 2,000, or of 1,000 where the outcomes are people's sessions.
"""

from dataclasses import dataclass, replace
from random import Random
from statistics import fmean, median

import pytest
from django.utils import timezone

from governor.learning.evidence import record_outcome
from governor.learning.models import Observation
from governor.learning.rollouts import sequential
from governor.learning.rollouts.sequential import Outcome, Sample, Series
from governor.learning.rollouts.services import rollout_start
from tests.support.cast import make_profile

pytestmark = pytest.mark.benchmark

WORTH, ROLLED_BACK = 5, {"worse", "dearer"}


@dataclass(frozen=True)
class World:
    present: float = 0.75
    trial: float = 0.75
    history: int = 200
    share: float = 0.2
    since_history: float = 0
    """How far success has moved since the history, on both sides."""
    dearer: float = 1
    cost_spread: float = 0.7
    people: int = 0
    """If there are any, every outcome is of one of their sessions."""


def outcomes_in(world, random):
    """The history, and then an endless stream of outcomes, each with its side's name."""
    knacks = [random.uniform(-0.17, 0.17) for _ in range(world.people)]
    everyone, tried = range(world.people), round(world.people * world.share)

    def outcome(chance, among, factor=1):
        if among:
            person = random.choice(among)
            return Outcome(random.random() < chance + knacks[person], None, person)
        cost = factor * random.lognormvariate(-1, world.cost_spread)
        return Outcome(random.random() < chance, cost)

    def stream():
        while True:
            if random.random() < world.share:
                yield "trial", outcome(world.trial, everyone[:tried], world.dearer)
            else:
                yield "present", outcome(world.present, everyone[tried:])

    earlier = world.present - world.since_history
    return [outcome(earlier, everyone) for _ in range(world.history)], stream()


def until_a_verdict(world, seed):
    """It looks after every outcome."""
    history, stream = outcomes_in(world, Random(seed))
    sample = Sample(Series(), Series(), Series(history), WORTH)
    verdict = None
    while not verdict:
        side, outcome = next(stream)
        getattr(sample, side).add(outcome)
        verdict = sequential.read(sample).verdict
    return verdict, sample


def play(world, seed):
    """The first verdict, and the runs on the share until then."""
    verdict, sample = until_a_verdict(world, seed)
    return verdict, sample.trial.plain.runs


def plays(world, count):
    return [play(world, seed) for seed in range(count)]


def share_of(ends, verdicts):
    return fmean(verdict in verdicts for verdict, _ in ends)


def runs_to_roll_back(ends):
    """One that is not rolled back counts as for ever."""
    return median(runs if verdict in ROLLED_BACK else float("inf") for verdict, runs in ends)


def row(name, bad, harmless):
    return {
        "Conditions": name,
        "Median runs to roll back": f"{runs_to_roll_back(bad):.0f}",
        "Bad changes rolled back": f"{share_of(bad, ROLLED_BACK):.0%}",
        "Harmless ones rolled back": f"{share_of(harmless, ROLLED_BACK):.1%}",
    }


def test_a_bad_change_goes_back_soon_and_a_harmless_one_seldom(report):
    bad, harmless = plays(World(trial=0.45), 1000), plays(World(), 2000)
    report("Rollouts", [row("75% → 45%, history of 200, on 20% of runs", bad, harmless)])
    assert runs_to_roll_back(bad) <= 20
    assert share_of(harmless, ROLLED_BACK) <= 0.015


@pytest.mark.parametrize(
    ("name", "world", "count"),
    [
        ("No history", World(history=0), 2000),
        ("Log costs twice as spread", World(cost_spread=1.4), 2000),
        pytest.param(
            "Both sides 10 points below the history",
            World(since_history=-0.1),
            2000,
            marks=pytest.mark.xfail(strict=True, reason="Part of the fall is blamed on the trial."),
        ),
        ("Sessions of 40 people who differ", World(people=40), 1000),
    ],
)
def test_harder_conditions(report, name, world, count):
    """It takes thousands of harmless changes to tell 1% from 2%."""
    bad, harmless = plays(replace(world, trial=0.45), 200), plays(world, count)
    report(f"Rollouts: {name}", [row(name, bad, harmless)])
    assert share_of(harmless, ROLLED_BACK) <= 0.015


def test_the_inbox_seldom_understates_a_fall(report):
    ends = [until_a_verdict(World(trial=0.68), seed) for seed in range(200)]
    stated = [sequential.worst_fall(its) for verdict, its in ends if verdict not in ROLLED_BACK]
    understated = sum(round(100 * fall) < 7 for fall in stated)
    figures = {"Reached the inbox": len(stated), "Understated": understated}
    figures["Median fall stated, in points"] = round(100 * median(stated))
    report("200 rollouts of 75% → 68%", [figures])
    assert understated <= 0.05 * len(ends)


def test_other_changes(report):
    worlds = {
        "75% → 90%": World(trial=0.9),
        "No difference": World(),
        "75% → 68%": World(trial=0.68),
        "75% → 60%": World(trial=0.6),
        "3 times the cost": World(dearer=3),
        "Twice the cost": World(dearer=2),
        "Twice the cost, and 75% → 90%": World(trial=0.9, dearer=2),
    }
    ends = {name: plays(world, 100) for name, world in worlds.items()}
    rows = [
        {
            "Change": name,
            "Median runs to a verdict": f"{median(runs for _, runs in its):.0f}",
            "Proposed": f"{share_of(its, {'better', 'equal'}):.0%}",
            "Undecided": f"{share_of(its, {'undecided'}):.0%}",
            "Rolled back": f"{share_of(its, ROLLED_BACK):.0%}",
        }
        for name, its in ends.items()
    ]
    report("Rollouts of other changes", rows)
    assert share_of(ends["75% → 90%"], {"better", "equal"}) >= 0.99


@pytest.mark.parametrize("world", [World(trial=0.45), World(), World(trial=0.45, people=40)])
def test_the_server_decides_at_the_same_run_as_the_figures_above(owner, world):
    def record(profile, outcome, **columns):
        observation = Observation(profile=profile, version=1, created_at=timezone.now(), **columns)
        observation.success, observation.cost, observation.word_of = outcome
        record_outcome(observation)

    for seed in range(3):
        profile = make_profile(owner, f"Helper {seed}")
        history, stream = outcomes_in(world, Random(seed))
        for outcome in history:
            record(profile, outcome)
        rollout = rollout_start(owner, profile, {"persona": "New"}, 20)
        while not rollout.verdict:
            side, outcome = next(stream)
            record(profile, outcome, rollout=rollout, on_trial=side == "trial")
            rollout.refresh_from_db()
        runs = rollout.observations.filter(on_trial=True).count()
        assert (rollout.verdict, runs) == play(world, seed)
        assert rollout.is_running != (rollout.verdict in ROLLED_BACK)
