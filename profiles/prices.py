"""What tokens cost. genai-prices has the list prices, and does every calculation."""

from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Self

from django.utils import timezone
from genai_prices import Usage, calc_price
from genai_prices.types import ModelInfo, ModelPrice, Tier, TieredPrices

Rate = Decimal | TieredPrices


@dataclass(frozen=True)
class Price:
    rates: dict[str, Rate]
    """US dollars per million tokens, under genai-prices' names for each kind of token."""

    @classmethod
    def listed(cls, model: ModelInfo) -> Self:
        """As of now: a list price can change on a date, or with the hour."""
        rates = vars(model.get_prices(timezone.now())).items()
        return cls({key: rate for key, rate in rates if key.endswith("_mtok") and rate is not None})

    @property
    def input(self) -> Decimal:
        return self._base("input_mtok")

    @property
    def cached_input(self) -> Decimal:
        return self._base("cache_read_mtok") if "cache_read_mtok" in self.rates else self.input

    @property
    def output(self) -> Decimal:
        return self._base("output_mtok")

    def repriced(self, input_: Decimal, output: Decimal, cached_input: Decimal | None) -> "Price":
        """With other base rates. Cache and long-context rates keep their proportion to them."""
        rates: dict[str, Rate] = {"input_mtok": input_, "output_mtok": output}
        if self.input and self.output:
            for key, rate in self.rates.items():
                factor = output / self.output if "output" in key else input_ / self.input
                rates[key] = _scaled(rate, factor)
        if cached_input is not None:
            listed = self.rates.get("cache_read_mtok") if self.cached_input else None
            own = _scaled(listed, cached_input / self.cached_input) if listed else cached_input
            rates["cache_read_mtok"] = own
        return Price(rates)

    def of_request(
        self,
        input_tokens: int,
        output_tokens: int,
        cached_tokens: int = 0,
        cache_write_tokens: int = 0,
        cache_write_1h_tokens: int = 0,
    ) -> Decimal:
        """The input includes cache reads and writes, and the writes those kept for an hour."""
        read = min(cached_tokens, input_tokens)
        written = min(cache_write_tokens, input_tokens - read)
        usage = Usage(
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cache_read_tokens=read,
            cache_write_tokens=written,
            cache_write_1h_tokens=min(cache_write_1h_tokens, written),
        )
        return ModelPrice(**self.rates).calc_price(usage)["total_price"]

    def of_total(self, input_tokens: int, output_tokens: int, cached_tokens: int = 0) -> Decimal:
        """At the base rates: one long request is surcharged, but not the sum of many."""
        flat = Price({key: self._base(key) for key in self.rates})
        return flat.of_request(input_tokens, output_tokens, cached_tokens)

    def _base(self, key: str) -> Decimal:
        rate = self.rates.get(key, Decimal(0))
        return rate.base if isinstance(rate, TieredPrices) else rate


@lru_cache(1024)
def listed_model(provider: str, model_id: str) -> ModelInfo | None:
    try:
        return calc_price(Usage(), model_id, provider_id=provider).model
    except LookupError:
        return None


def _scaled(rate: Rate, factor: Decimal) -> Rate:
    if isinstance(rate, TieredPrices):
        tiers = [Tier(tier.start, tier.price * factor) for tier in rate.tiers]
        return TieredPrices(rate.base * factor, tiers)
    return rate * factor
