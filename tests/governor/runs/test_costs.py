from datetime import UTC, datetime
from decimal import Decimal

import pytest
from genai_prices import Usage, calc_price

from agentsettings.common.characters import dollars
from capabilities.agents import Agent
from governor.protocol.outcomes import MAX_REQUESTS
from profiles.catalog import Catalog
from profiles.services.library import model_add, model_update
from tests.support.pages import text

SONNET = "claude-sonnet-4-5"  # $3 in and $15 out; $6 and $22.50 for a request over 200,000 tokens.
CACHED_RUN = {"input_tokens": 400_000, "cached_tokens": 340_000, "output_tokens": 8_000}


def finish(api, model, agent="claude", **figures):
    run = api.post("/runs", {"project": "default", "agent": agent, "model": model}).json()
    return api.post(f"/runs/{run['id']}/finish", {"status": "succeeded", **figures})


def cost(api, model, agent="claude", **figures):
    return finish(api, model, agent, **figures).json()["cost_usd"]


@pytest.mark.parametrize("size", [10_000, 300_000])
def test_every_built_in_model_costs_what_genai_prices_says(owner, size):
    usage = Usage(
        input_tokens=size,
        output_tokens=900,
        cache_read_tokens=5_000,
        cache_write_tokens=3_000,
        cache_write_1h_tokens=1_000,
    )
    catalog = Catalog(owner.workspace)
    for agent in Agent:
        provider, prefix = agent.traits.provider, agent.traits.price_prefix
        for model in agent.traits.models:
            expected = calc_price(usage, prefix + model, provider_id=provider).total_price
            assert (
                catalog.price(agent, model).of_request(size, 900, 5_000, 3_000, 1_000) == expected
            )


@pytest.mark.parametrize(
    ("figures", "expected"),
    [
        ({"requests": [{"input_tokens": 300_000}]}, 1.8),
        ({"requests": [{"input_tokens": 150_000}] * 2}, 0.9),
        ({"input_tokens": 300_000}, 0.9),
        ({"input_tokens": 400_000, "requests": [{"input_tokens": 300_000}]}, 2.1),
        ({"requests": [{"input_tokens": 100_000, "cache_write_tokens": 100_000}]}, 0.375),
        ({"requests": [{"input_tokens": 100_000, "cached_tokens": 999_999}]}, 0.03),
        ({"requests": [{"input_tokens": 100_000, "model": "claude-haiku-4-5"}]}, 0.1),
    ],
)
def test_a_run_is_priced_request_by_request(api, figures, expected):
    assert cost(api, SONNET, **figures) == expected


def test_a_run_on_the_clis_default_model_is_priced_and_says_when_only_in_part(api):
    known, unknown = ({"model": model, "input_tokens": 1_000} for model in (SONNET, "in-house"))
    assert cost(api, None, requests=[known]) == 0.003
    run = finish(api, None, requests=[known, unknown]).json()
    assert (run["cost_usd"], run["cost_basis"]) == (0.003, "partial")


def test_too_many_requests_are_refused(api):
    assert finish(api, SONNET, requests=[{}] * (MAX_REQUESTS + 1)).status_code == 422


def test_typing_in_the_list_price_changes_no_cost(owner, api):
    listed = cost(api, "claude-sonnet-5-5", **CACHED_RUN)
    model_update(owner, "claude", "claude-sonnet-5-5", input_price=2, output_price=10)
    assert cost(api, "claude-sonnet-5-5", **CACHED_RUN) == listed == 0.234


def test_an_own_price_scales_every_rate_under_any_name_of_the_model(owner, api):
    request = CACHED_RUN | {"cache_write_tokens": 50_000, "model": f"{SONNET}-20250929"}
    listed = cost(api, SONNET, requests=[request])
    model_add(owner, agent="claude", model_id=SONNET, input_price="1.5", output_price="7.5")
    assert cost(api, SONNET, requests=[request]) == listed / 2


@pytest.mark.parametrize(
    ("planned", "answered", "expected"),
    [
        ("prod-sonnet", "claude-sonnet-5-5", 0.11),
        ("claude-opus-5-5", "claude-haiku-4-5-20251001", 1.1),
        ("claude-opus-5-5", "a-local-model", None),
    ],
)
def test_a_request_is_priced_as_the_model_that_answered(owner, api, planned, answered, expected):
    model_add(owner, agent="claude", model_id="prod-sonnet", input_price="1", output_price="1")
    model_update(owner, "claude", "claude-haiku-4-5", input_price=10, output_price=10)
    used = {"input_tokens": 100_000, "output_tokens": 10_000}
    assert cost(api, planned, **used, requests=[used | {"model": answered}]) == expected


def test_an_admin_gives_an_unlisted_model_its_cache_rate(api, pages):
    model = {"agent": "qwen", "model_id": "in/house", "cached_input_price": "0.004"}
    assert "Give an input and an output price too." in text(pages.post("model_new", **model))
    pages.post("model_new", **model, input_price="1", output_price="5")
    assert cost(api, "in/house", "qwen", **CACHED_RUN) == 0.10136
    assert "$1.00$0.004$5.00" in "".join(text(pages.get("models")).split())


def test_a_price_changes_on_its_date_without_a_restart(owner, monkeypatch):
    def input_price_on(*day):
        monkeypatch.setattr("django.utils.timezone.now", lambda: datetime(*day, tzinfo=UTC))
        return Catalog(owner.workspace).price("gemini", "gemini-3.8-flash").input

    assert input_price_on(2026, 12, 31) == Decimal("0.75")
    assert input_price_on(2027, 1, 1) == Decimal("1.5")


@pytest.mark.parametrize(
    ("amount", "shown"),
    [
        (0, "$0.00"),
        (0.004, "$0.004"),
        (Decimal("0.000012"), "$0.000012"),
        (0.0123, "$0.012"),
        (0.0999, "$0.10"),
        (-0.004, "-$0.004"),
        (1234.5, "$1,234.50"),
    ],
)
def test_a_small_amount_is_never_shown_as_nothing(amount, shown):
    assert dollars(amount) == shown
