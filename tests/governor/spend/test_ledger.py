"""Totals equal the sum of their runs, whatever becomes of those runs."""

import json
from collections import Counter
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from importlib import import_module
from random import Random

import pytest
import time_machine
from django.apps import apps
from django.utils import timezone

from agentsettings.common.errors import Conflict
from agentsettings.workspaces.services.workspaces import project_create
from governor.machines.check_ins import CheckIns
from governor.protocol.outcomes import Outcome, Request
from governor.runs.lifecycle.ending import close_lapsed_runs, run_cancel
from governor.runs.models import Purpose, Run, Source, Spend, SpendTotal
from governor.runs.planning.plans import Task
from governor.runs.queue import recover_silent_runs
from governor.runs.reports import run_fall_back, run_finish
from governor.runs.usage.figures import FIGURES, Figures
from governor.runs.usage.ledger import MAX_MICROS, MAX_MODELS, MAX_TOKENS, record_spend
from governor.runs.usage.pricing import Used, priced_requests
from governor.runs.usage.totals import recount_totals
from governor.spend.reports import Question, usage_rows, usage_total
from profiles.catalog import Catalog
from profiles.services.lifecycle import profile_delete
from tests.support.cast import launch, make_profile
from tests.support.machines import Simulated
from tests.support.runners import Claimant
from tests.support.spending import make_team, on, spend

HAIKU, SONNET, UNKNOWN = "claude-haiku-4-5", "claude-sonnet-4-5", "unheard-of"
EVER = date.min, date.max
A_DOLLAR = Request(HAIKU, 1_000_000)


def report(run, *requests):
    record_spend(run, priced_requests(run, list(requests), Catalog(run.workspace)))


def laptop_of(actor):
    answer = CheckIns().answer
    return Simulated(actor, lambda key, sent: json.loads(answer(key, json.dumps(sent))))


def by(actor, *groupings, period=EVER):
    rows = usage_rows(actor, Question(*period, groupings))
    return {tuple(row.names.values()): row.figures for row in rows}


def costs(actor, grouping):
    return {name: figures.cost_usd for (name,), figures in by(actor, grouping).items()}


def stored_totals():
    rows = SpendTotal.objects.values_list(
        "person_id", "by", "key", "name", "is_month", "start", *FIGURES
    )
    return {row for row in rows if any(row[6:])}


class Story:
    """Things happen to runs in any order, over the end of a month."""

    def __init__(self, owner, member, seed, clock):
        self.owner, self.people, self.clock = owner, [owner, member], clock
        self.random, self.runs, self.laptop = Random(seed), [], laptop_of(member)
        project_create(owner, name="shop")
        make_team(member, "Web")
        self.profile = make_profile(owner, retry_policy={"model_fallback": [SONNET]})

    def play(self, steps):
        moves = [self.start, self.progress, self.finish, self.session] * 2
        moves += [self.cancel, self.fall_back, self.wait]
        self.start()
        for _ in range(steps):
            self.run = self.random.choice(self.runs[-4:])
            self.run.refresh_from_db()
            with suppress(Conflict):  # It has ended.
                self.random.choice(moves)()

    def start(self):
        pick = self.random.choice
        kind = pick([{}, {}, {"purpose": Purpose.JUDGE}, {"source": Source.TOOL}])
        parent = self.run if kind and self.runs else None
        launched = launch(
            pick(self.people),
            self.profile,
            project=pick(["default", "shop"]),
            task=Task(model=pick([HAIKU, UNKNOWN])),
            **(kind | {"parent": parent} if parent else {}),
        )
        self.runs.append(launched.run)

    def progress(self):
        if self.run.status == "running":
            report(self.run, *self.requests())

    def finish(self):
        retried = Outcome.using(self.requests()).after(Outcome.using(self.requests()))
        reported = Outcome("failed", output_tokens=7, cost_usd=self.random.random())
        outcomes = [retried, retried.after(reported), reported, Outcome("failed")]
        run_finish(self.run, "tests", self.random.choice(outcomes))

    def session(self):
        session = self.random.choice([*self.laptop.open, None]) or self.laptop.start()
        requests = [vars(request) for request in self.requests()]
        self.laptop.add("used", session, ago=self.random.randrange(200_000), requests=requests)
        self.laptop.check_in()

    def cancel(self):
        run_cancel(self.owner, self.run.pk)

    def fall_back(self):
        if self.run.plan["retry"]["model_fallback"]:
            run_fall_back(self.run, "tests", SONNET)

    def wait(self):
        self.clock.shift(timedelta(hours=self.random.choice([9, 25])))
        close_lapsed_runs()

    def requests(self):
        models = self.random.choices(["", HAIKU, SONNET, UNKNOWN], [3, 3, 3, 1], k=2)
        return [Request(model, *self.random.sample(range(90_000), 3)) for model in models]


@pytest.mark.parametrize("seed", range(3))
def test_totals_equal_the_sum_of_their_runs(owner, member, seed):
    with time_machine.travel(datetime(2026, 1, 29, 20, tzinfo=UTC)) as clock:
        Story(owner, member, seed, clock).play(70)
    entries = list(Spend.objects.all())
    assert {entry.day.month for entry in entries} == {1, 2}
    assert min(min(Figures.of(entry).values) for entry in entries) == 0

    for reader in (owner, member):
        runs = Run.objects.visible_to(reader)
        runs = [run for run in runs if run.has_reported_usage or not run.is_unfinished]
        total = usage_total(reader, Question(*EVER))
        assert total.cost_usd == sum(run.cost_usd or 0 for run in runs) > 0
        assert total.reported_usd == sum(r.cost_usd for r in runs if r.cost_basis == "reported")
        assert total.tokens == sum((r.input_tokens or 0) + (r.output_tokens or 0) for r in runs)
        assert total.runs == len(runs)
        assert total.unpriced_runs == sum(run.whole_cost_usd is None for run in runs)
        assert total.unreported_runs == sum(not run.has_reported_usage for run in runs)

        of_runs = Counter()
        for run in runs:
            of_runs[run.person.email, run.project.name] += run.cost_usd or 0
        assert {key: f.cost_usd for key, f in by(reader, "person", "project").items()} == of_runs

        seen = [entry for entry in entries if reader is owner or entry.person_id == reader.user.pk]
        for first, last in [(1, 31), (30, 59), (32, 32), (31, 33), (32, 400)]:
            period = [date(2025, 12, 31) + timedelta(days) for days in (first, last)]
            within = (Figures.of(e) for e in seen if period[0] <= e.day <= period[1])
            expected = sum(within, Figures())
            for groupings in ["person", "team", "project", "profile", "model day", "team model"]:
                rows = by(reader, *groupings.split(), period=period)
                assert sum(rows.values(), Figures()) == expected

    kept_as_it_went = stored_totals()
    recount_totals(owner.workspace.pk)
    assert stored_totals() == kept_as_it_went


def test_spend_belongs_to_the_day_that_it_happened_however_late_it_arrives(owner, member):
    with on("2026-02-02"):
        session = (laptop := laptop_of(member)).start()
        for days_ago in (0, 2):
            laptop.add("used", session, ago=days_ago * 86_400, requests=[vars(A_DOLLAR)])
        laptop.check_in()
    days = {day: (f.cost_usd, f.runs) for (day,), f in by(owner, "day").items()}
    assert days == {"2026-01-31": (1, 1), "2026-02-02": (1, 0)}


@pytest.mark.parametrize(
    ("final", "expected"),
    [(3.5, ["1", "2.5"]), (1.25, ["1", "0.25"]), (0.5, ["0.5", "0"]), (None, ["1", "1"])],
)
def test_a_final_figure_corrects_the_latest_days_first(owner, final, expected):
    with on("2026-01-31"):
        report(run := launch(owner, task=Task(model=HAIKU)).run, A_DOLLAR)
    with on("2026-02-01"):
        report(run, A_DOLLAR)
        figures = {"cost_usd": final, "input_tokens": 2_000_000} if final else {}
        run_finish(run, "tests", Outcome("succeeded", **figures))
    assert list(costs(owner, "day").values()) == list(map(Decimal, expected))
    assert usage_total(owner, Question(*EVER)).estimated_usd == (0 if final else 2)


def test_what_a_dead_runner_reported_is_kept_when_another_finishes_the_run(owner):
    profile = make_profile(owner, retry_policy={"attempts": 2})
    run = launch(owner, profile, task=Task("Work.", model=HAIKU), queue=True).run
    (runner := Claimant(owner)).claim()
    report(run, A_DOLLAR)
    Run.objects.update(last_seen_at=timezone.now() - timedelta(minutes=2))
    recover_silent_runs()
    runner.claim()
    run_finish(Run.objects.get(), "tests", Outcome("succeeded", cost_usd=0.25))

    total = usage_total(owner, Question(*EVER))
    assert (total.runs, total.estimated_usd, total.reported_usd) == (1, 1, Decimal("0.25"))
    assert Run.objects.get().cost_usd == Decimal("1.25")


def test_models_share_a_reported_cost_by_their_prices(owner):
    requests = [Request(HAIKU, 100_000), Request(SONNET, 100_000)]
    spend(owner, cost_usd=1, input_tokens=200_000, requests=requests)
    assert costs(owner, "model") == {HAIKU: Decimal("0.25"), SONNET: Decimal("0.75")}


def test_sums_are_exact(owner):
    for cost in (999_999.999999, 0.1, 0.2, 0.000001):
        spend(owner, cost_usd=cost)
    assert str(usage_total(owner, Question(*EVER)).cost_usd) == "1000000.300000"


def test_no_run_can_overflow_a_total_or_fill_the_ledger(owner):
    run = launch(owner).run
    huge = Figures(input_tokens=2**62, estimated_micros=2**62)
    for batch in "ab":
        record_spend(run, Used({f"{batch}{number}": huge for number in range(MAX_MODELS)}))
    total = usage_total(owner, Question(*EVER))
    assert (total.tokens, total.micros) == (MAX_TOKENS, MAX_MICROS)
    assert run.spend.count() <= MAX_MODELS + 1


def test_an_upgrade_fills_the_ledger_from_the_runs(owner, member, profile):
    gone = make_profile(owner, "Gone")
    with on("2026-01-31"):
        judged = spend(member, profile, cost_usd=0.1)
        spend(member, gone, input_tokens=1_000_000)
    spend(owner, model=UNKNOWN, output_tokens=5), spend(owner), launch(owner)
    judge = launch(member, parent=judged, purpose=Purpose.JUDGE).run
    run_finish(judge, "tests", Outcome("succeeded", cost_usd=2))
    profile_delete(owner, gone)

    def answers():
        asked = ["person", "team", "project", "profile", "model", "day"]
        return [by(reader, grouping) for reader in (owner, member) for grouping in asked]

    before = answers()
    Spend.objects.all().delete(), SpendTotal.objects.all().delete()
    import_module("governor.runs.migrations.0008_fill_the_ledger").fill(apps, None)
    assert answers() == before
    assert costs(owner, "profile") == {"helper": Decimal("2.1"), "gone": 1, None: 0}
