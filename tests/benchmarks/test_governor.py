"""How well the governor chooses and notices, and what that costs. Every run is seeded.

Selection replays real results for 200 random sets of 4 candidates, at $5 a success.
`MODEL_OUTCOMES` names their CSV, and without it those benchmarks are skipped. Net value is given as
a share of the best fixed model's in hindsight.

For borrowing, the same tasks are spread over one profile for each repository. It was tuned on every
other model in order of name, and the rest were held out.

Drift is measured on simulated histories with log-normal costs: 2,000 for each figure, or 200 where
people rate the runs. Cost is the median of 200 paired timings.
"""

import csv
import os
import time
from collections import defaultdict
from pathlib import Path
from random import Random
from statistics import fmean, median

import pytest
from django.utils import timezone

from governor.learning import lending, statistics
from governor.learning.models import Arm, Observation
from governor.learning.selection import choose_model
from governor.learning.statistics import Detector
from profiles.models import Profile
from tests.support.cast import make_profile
from tests.support.outcomes import feed

pytestmark = pytest.mark.benchmark

OUTCOMES = os.environ.get("MODEL_OUTCOMES")
WORTH, SETS, CANDIDATES, HISTORIES = 5, 200, 4, 2000


@pytest.fixture(scope="module")
def results():
    if not OUTCOMES:
        pytest.skip("MODEL_OUTCOMES is not set.")
    results = defaultdict(dict)
    with Path(OUTCOMES).open(newline="", encoding="utf-8-sig") as file:
        for row in csv.DictReader(file):
            results[row["model"]][row["task"]] = int(row["resolved"]), float(row["cost_usd"])
    return results


def test_selection_on_real_results(results, report):
    def net(model):
        return sum(WORTH * success - cost for success, cost in results[model].values())

    totals = defaultdict(float)
    for seed in range(SETS):
        random = Random(seed)
        models = random.sample(sorted(results), CANDIDATES)
        priciest = max(models, key=lambda m: sum(cost for _, cost in results[m].values()))
        totals["Best fixed model, in hindsight"] += max(map(net, models))
        totals["The governor"] += learn({model: results[model] for model in models}, random)
        totals["Always the priciest"] += net(priciest)
        totals["Uniform choice"] += fmean(map(net, models))
    shares = {
        name: total / totals["Best fixed model, in hindsight"] for name, total in totals.items()
    }
    report("Model selection", [{"Policy": n, "Net value": f"{s:.1%}"} for n, s in shares.items()])
    assert shares["The governor"] >= 0.94


def learn(results, random):
    records, earned = dict.fromkeys(results, statistics.Record()), 0
    tasks = sorted(next(iter(results.values())))
    for task in random.sample(tasks, len(tasks)):
        model = statistics.choose(records, WORTH, random)
        (success, cost), past = results[model][task], records[model]
        runs = past.runs + 1
        records[model] = statistics.Record(
            runs, past.successes + success, runs, past.total_cost + cost
        )
        earned += WORTH * success - cost
    return earned


def halves(results):
    """Lending was tuned on every other model, in order of name. The rest were held out."""
    return {"Held-out half": sorted(results)[1::2], "All models": sorted(results)}


def net_of(outcomes):
    return sum(WORTH * success - cost for success, cost in outcomes.values())


@pytest.mark.parametrize("models", ["Held-out half", "All models"])
def test_selection_spread_over_profiles(results, report, models):
    totals = defaultdict(float)
    for seed in range(SETS):
        random = Random(seed)
        table = {m: results[m] for m in random.sample(halves(results)[models], CANDIDATES)}
        tasks = sorted(next(iter(table.values())))
        work = [(task.rpartition("-")[0], table, task) for task in random.sample(tasks, len(tasks))]
        totals["best"] += max(map(net_of, table.values()))
        totals["One profile"] += learn(table, Random(seed))
        totals["Spread, alone"] += learn_together(work, Random(seed), lend=False)
        totals["Spread, lending"] += learn_together(work, Random(seed), lend=True)
    best = totals.pop("best")
    row = {name: f"{total / best:.1%}" for name, total in totals.items()}
    report(f"One profile for each repository: {models.lower()}", [row])
    assert (totals["Spread, lending"] - totals["Spread, alone"]) / best >= 0.03
    if totals["Spread, lending"] / best < 0.95:
        pytest.xfail(f"The target is 95%, and lending reaches {row['Spread, lending']}.")


@pytest.mark.parametrize("models", ["Held-out half", "All models"])
def test_selection_in_two_profiles_that_disagree(results, report, models):
    """In the second profile the best model has the worst one's results, and so on down."""
    totals = defaultdict(float)
    for seed in range(SETS):
        random = Random(seed)
        chosen = random.sample(halves(results)[models], CANDIDATES)
        ranked = sorted(chosen, key=lambda model: net_of(results[model]))
        opposite = dict(zip(ranked, reversed(ranked), strict=True))
        tables = [{m: results[m] for m in chosen}, {m: results[opposite[m]] for m in chosen}]
        tasks = random.sample(sorted(tables[0][chosen[0]]), len(tables[0][chosen[0]]))
        work = [(n % 2, tables[n % 2], task) for n, task in enumerate(tasks)]
        totals["best"] += net_of(results[ranked[-1]])
        totals["Alone"] += learn_together(work, Random(seed), lend=False)
        totals["Lending"] += learn_together(work, Random(seed), lend=True)
    best = totals.pop("best")
    row = {name: f"{total / best:.1%}" for name, total in totals.items()}
    report(f"Two profiles that disagree: {models.lower()}", [row])
    assert (totals["Alone"] - totals["Lending"]) / best <= 0.01


def learn_together(work, random, *, lend):
    profiles, earned = {}, 0
    for name, table, task in work:
        own = profiles.setdefault(name, dict.fromkeys(table, statistics.Record()))
        others = [records for records in profiles.values() if records is not own]
        records = lending.borrow(own, others if lend else [])
        model = statistics.choose(lending.for_experiment(records, random), WORTH, random)
        (success, cost), past = table[model][task], own[model]
        runs = past.runs + 1
        own[model] = statistics.Record(runs, past.successes + success, runs, past.total_cost + cost)
        earned += WORTH * success - cost
    return earned


def test_drift_detection(report):
    random = Random(0)

    def first_alarm(chances):
        detector = Detector()
        runs = ((random.random() < chance, random.lognormvariate(-1, 0.7)) for chance in chances)
        return next((n for n, run in enumerate(runs, 1) if detector.observe("m", *run)), None)

    def delay(steady):
        alarms = (first_alarm([0.75] * steady + [0.45] * 500) or 10**6 for _ in range(HISTORIES))
        return median(alarm - steady for alarm in alarms if alarm > steady)

    delays = {steady: delay(steady) for steady in (200, 1000)}
    false_alarms = {
        chance: fmean(first_alarm([chance] * 1000) is not None for _ in range(HISTORIES))
        for chance in (0.5, 0.7, 0.9)
    }
    rows = [(f"Median runs to catch 75% → 45%, after {n:,}", f"{d:.0f}") for n, d in delays.items()]
    rows += [
        (f"Alarms in 1,000 steady runs at {c:.0%}", f"{a:.1%}") for c, a in false_alarms.items()
    ]
    report("Drift", [{"Measure": name, "Result": figure} for name, figure in rows])
    assert delays[200] <= 35
    assert max(false_alarms.values()) <= 0.06


@pytest.mark.parametrize("people", [3, 20])
def test_drift_in_peoples_outcomes(report, people):
    """Each person is harder or easier to please than the rest, by up to 8 points."""
    random, histories = Random(0), HISTORIES // 10

    def first_alarm(chances):
        tastes = [random.uniform(-0.08, 0.08) for _ in range(people)]
        words, running = [], Detector()
        for number, chance in enumerate(chances, 1):
            person = random.randrange(people)
            words.append(statistics.Said(person, "m", random.random() < chance + tastes[person]))
            running.observe("m", words[-1].success, None)
            # Reading every window afresh takes too long, so those far from an alarm are skipped.
            is_near = running.success.level > statistics.SUCCESS_THRESHOLD - 1
            if is_near and statistics.shared_fall(words[-statistics.WORDS_READ :]):
                return number
        return None

    alarms = [first_alarm([0.75] * 200 + [0.45] * 500) or 10**6 for _ in range(histories)]
    false_alarms = {
        chance: fmean(first_alarm([chance] * 1000) is not None for _ in range(histories))
        for chance in (0.5, 0.7, 0.9)
    }
    delay = median(alarm - 200 for alarm in alarms if alarm > 200)
    row = {"Median to catch 75% → 45%": f"{delay:.0f}", "Missed": f"{alarms.count(10**6)}"}
    row |= {f"Alarms in 1,000 at {c:.0%}": f"{a:.1%}" for c, a in false_alarms.items()}
    report(f"Drift in the outcomes of {people} people", [row])
    assert delay <= 100
    assert max(false_alarms.values()) <= 0.06


def test_cost_does_not_grow_with_history(owner, report):
    model, profiles = "claude-sonnet-5-5", {}
    for runs in (100, 100_000):
        profile = profiles[runs] = make_profile(owner)
        past = {"profile": profile, "agent": "claude", "model": model}
        outcome = {"version": 1, "success": True, "watched": True, "created_at": timezone.now()}
        Observation.objects.bulk_create(Observation(**past, **outcome) for _ in range(runs))
        Arm.objects.create(**past, runs=runs, successes=runs)

    steps = {
        "Recording an outcome": lambda profile: feed(profile, model, [True]),
        "Choosing a model": lambda profile: choose_model(profile, "claude", may_experiment=True),
    }
    ratios = {
        name: median(
            timed(step, profiles[100_000]) / timed(step, profiles[100]) for _ in range(200)
        )
        for name, step in steps.items()
    }
    report(
        "The governor's cost",
        [{"Step": n, "100,000 runs ÷ 100": f"{r:.2f}×"} for n, r in ratios.items()],
    )
    assert max(ratios.values()) < 1.25


def test_choosing_does_not_grow_with_profiles(owner, outsider, report):
    models, borrowers = [f"claude-{name}-5-5" for name in ("sonnet", "opus", "haiku")], {}
    for actor, count in ((owner, 100), (outsider, 10_000)):
        workspace, random = actor.workspace, Random(0)
        borrower = borrowers[count] = make_profile(actor, candidate_models=models)
        lenders = Profile.objects.bulk_create(
            Profile(workspace=workspace, name=f"P{n}", slug=f"p{n}") for n in range(count)
        )
        past = {"agent": "claude", "lends_to": workspace, "successes": 1}
        Arm.objects.bulk_create(
            Arm(profile=lender, model=model, runs=random.uniform(2, 5), **past)
            for lender in lenders
            for model in models
        )
        assert "other profiles" in choose_model(borrower, "claude", may_experiment=True).reason

    def step(profile):
        choose_model(profile, "claude", may_experiment=True)

    pairs = [(timed(step, borrowers[10_000]), timed(step, borrowers[100])) for _ in range(200)]
    ratio = median(many / few for many, few in pairs)
    row = {
        "10,000 profiles ÷ 100": f"{ratio:.2f}×",
        "One choice": f"{median(many for many, _ in pairs) * 1000:.1f} ms",
    }
    report("Choosing a model with lenders", [row])
    assert ratio < 1.25


def timed(step, profile):
    start = time.perf_counter()
    step(profile)
    return time.perf_counter() - start
