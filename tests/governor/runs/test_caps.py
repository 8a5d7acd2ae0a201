from datetime import date

import pytest

from governor.runs.models import SpendTotal
from governor.runs.usage.caps import usage_this_month
from governor.runs.usage.totals import month_after, this_month
from tests.support.cast import launch, make_profile
from tests.support.pages import text


def finish(api, run, **usage):
    return api.post(f"/runs/{run.pk}/finish", {"status": "succeeded", **usage})


def try_launch(api):
    return api.post("/runs", {"project": "default", "profile": "helper"})


def test_unpriced_tokens_reach_the_cap_until_the_month_ends(api, owner, pages):
    profile = make_profile(owner, monthly_token_cap=1_500, model_policy="manual")
    for _ in range(2):
        finish(api, launch(owner, profile).run, input_tokens=700, output_tokens=50)

    refusal = try_launch(api)
    assert refusal.status_code == 409
    assert "1,500 of its 1,500 tokens" in refusal.text
    assert str(month_after(this_month())) in refusal.text
    assert "1,500 unpriced tokens" in text(pages.get("profile_editor", profile.pk))

    SpendTotal.objects.update(start=date(2020, 1, 1))
    assert try_launch(api).status_code == 201


def test_estimated_cost_reaches_the_cap(api, owner):
    model = {"model_policy": "fixed", "fixed_model": "claude-haiku-4-5"}
    profile = make_profile(owner, monthly_cost_cap_usd=0.1, **model)
    reply = finish(api, launch(owner, profile).run, input_tokens=10**6)
    assert reply.json()["cost_basis"] == "estimated"
    assert "of its $0.10" in try_launch(api).text


def test_usage_reported_after_a_cancel_counts_once(api, owner, profile):
    run = launch(owner, profile).run
    api.post(f"/runs/{run.pk}/cancel")
    for _ in range(2):
        assert finish(api, run, output_tokens=40).status_code == 409
    assert usage_this_month(profile).tokens == 40


@pytest.mark.parametrize(
    ("cap", "status"), [(5, 201), (2.5, 201), (0, 422), ("5", 422), (float("nan"), 422)]
)
def test_a_cost_cap_is_a_positive_number(api, cap, status):
    assert api.post("/profiles", {"name": "A", "monthly_cost_cap_usd": cap}).status_code == status


def test_the_form_sets_limits(pages, profile):
    pages.submit(
        pages.get("profile_editor", profile.pk), max_tool_calls=9, monthly_cost_cap_usd=2.5
    )
    profile.refresh_from_db()
    assert (profile.max_tool_calls, profile.monthly_cost_cap_usd, profile.version) == (9, 2.5, 2)
