from random import Random

import pytest

from governor.learning import lending, statistics
from governor.learning.freezing import freeze_lift, freeze_of
from governor.learning.models import Arm
from governor.learning.selection import choose_model, records_of
from governor.learning.statistics import Record
from profiles.services.editing import profile_update
from profiles.services.library import model_update
from tests.support.cast import launch, make_profile
from tests.support.outcomes import feed
from tests.support.pages import Pages, text

SONNET, OPUS = "claude-sonnet-5-5", "claude-opus-5-5"
NEW = {"a": Record(), "b": Record()}


def did(runs, rate, cost=0.5):
    return Record(runs, runs * rate, runs, runs * cost)


def lent(profile):
    return {m: r.loan.runs for m, r in records_of(profile, "claude").items() if r.loan.runs}


@pytest.fixture
def lender(owner):
    lender = make_profile(owner, "Payroll", candidate_models=[SONNET, OPUS])
    feed(lender, SONNET, [1, 0, 0] * 5)
    feed(lender, OPUS, [1] * 30)
    return lender


@pytest.fixture
def borrower(owner):
    return make_profile(owner, candidate_models=[SONNET, OPUS])


def test_comparisons_carry_over_and_rates_do_not():
    # "b" wins in both, yet has the lower rate overall, because it had most of the hard work.
    easy = {"a": did(200, 0.8), "b": did(40, 0.92)}
    hard = {"a": did(40, 0.15), "b": did(200, 0.35)}
    assert statistics.incumbent(lending.borrow(NEW, [easy, hard]), 5) == "b"


def test_a_loan_is_scaled_to_the_borrowers_difficulty_and_size():
    others = [{"a": did(100, 0.7, cost=0.1), "b": did(100, 0.8, cost=0.3)}] * 3
    loan = lending.borrow(NEW | {"a": did(100, 0.2, cost=10)}, others)["b"].loan
    # The same odds ratio would give 30%. The level is held a little towards the lenders' 80%.
    assert 0.3 < loan.successes / loan.runs < 0.5
    assert loan.total_cost / loan.priced_runs == pytest.approx(30, rel=0.1)


def test_only_a_lender_that_compares_and_agrees_is_heard():
    own = {"a": did(40, 0.5), "b": did(40, 0.2)}
    assert lending.has_loans(lending.borrow(own, [{"a": did(40, 0.9), "b": did(40, 0.7)}]))
    assert lending.borrow(own, [{"a": did(40, 0.5), "b": did(40, 0.85)}]) == own
    assert lending.borrow(NEW, [{"a": did(500, 1)}, {"b": did(500, 0), "c": did(9, 1)}]) == NEW


def test_a_profile_unlike_all_the_rest_finds_its_own_best():
    others = [{"a": did(5000, 0.8), "b": did(5000, 0.5)}] * 12
    for seed in range(3):
        own, random = dict(NEW), Random(seed)
        for _ in range(200):
            records = lending.for_experiment(lending.borrow(own, others), random)
            model = statistics.choose(records, 5, random)
            own[model] = did(own[model].runs + 1, {"a": 0.5, "b": 0.8}[model])
        assert statistics.incumbent(lending.borrow(own, others), 5) == "b"


def test_any_totals_give_a_bounded_loan():
    random, amounts = Random(0), [-3, 0, 0, 1e-6, 0.4, 1, 30, 1e7]

    def records():
        return {model: Record(*random.choices(amounts, k=4)) for model in "abc"}

    for _ in range(1000):
        borrowed = lending.borrow(records(), [records() for _ in range(random.randrange(4))])
        assert statistics.choose(borrowed, 5, random) in borrowed
        for record in borrowed.values():
            assert 0 <= record.loan.successes <= record.loan.runs <= lending.MOST_RUNS


def test_a_new_profile_starts_from_the_others_and_says_so(member, admin, api, lender, borrower):
    plan = launch(member, borrower).run.plan
    assert plan["model"] == choose_model(borrower, "claude", may_experiment=False).model == OPUS
    assert plan["model_reason"] == (
        "The best value so far among 2 candidates: no outcomes in this profile yet. "
        "The choice also draws on how these models did in other profiles of this workspace."
    )
    row = api.get("/profiles/helper/governor").json()["models"][0]
    assert (row["model"], row["role"], row["runs"], row["success"]) == (OPUS, "incumbent", 0, None)
    table = text(Pages(admin).get("profile_governor", borrower.pk), "#models")
    assert f"0 + {row['borrowed_runs']} borrowed" in table
    assert "also draws on" in table
    assert "Payroll" not in table

    assert "other profiles" not in choose_model(lender, "claude", may_experiment=True).reason
    assert "borrowed" not in text(Pages(admin).get("profile_governor", lender.pk), "#models")


def test_nothing_is_lent_to_another_workspace_or_agent(outsider, lender, borrower):
    assert not lent(make_profile(outsider, candidate_models=[SONNET, OPUS]))
    Arm.objects.update(agent="codex")
    assert not lent(borrower)


def test_a_frozen_profile_lends_nothing_and_little_once_lifted(owner, lender, borrower):
    before = lent(borrower)
    feed(lender, OPUS, [0] * 10)
    assert freeze_of(lender)
    assert not lent(borrower)
    freeze_lift(owner, lender)
    assert 0 < lent(borrower)[OPUS] < before[OPUS]


def test_loans_do_not_move_a_frozen_borrower(owner, borrower):
    feed(borrower, SONNET, [1] * 30 + [0] * 10)
    other = make_profile(owner, "Other")
    feed(other, SONNET, [0, 1] * 10)
    feed(other, OPUS, [1] * 20)
    assert statistics.incumbent(records_of(borrower, "claude"), 5) == OPUS
    assert choose_model(borrower, "claude", may_experiment=True).model == SONNET


@pytest.mark.parametrize("gone", ["disabled", "deleted", "retired"])
def test_a_loan_ends_with_its_source(owner, lender, borrower, gone):
    assert lent(borrower).keys() == {SONNET, OPUS}
    if gone == "disabled":
        profile_update(owner, lender, {"enabled": False})
    elif gone == "deleted":
        lender.delete()
    else:
        model_update(owner, "claude", OPUS, retired=True)
    assert not lent(borrower)
    assert choose_model(borrower, "claude", may_experiment=False).model == SONNET
