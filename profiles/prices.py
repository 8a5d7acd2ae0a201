"""What tokens cost. genai-prices has the list prices, and does every calculation."""

import pickle
import subprocess
import sys
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, lru_cache
from typing import Self

from django.utils import timezone
from genai_prices import Usage
from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelInfo, ModelPrice, Provider, Tier, TieredPrices

from capabilities.agents import Agent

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
    providers: list[Provider] = pickle.loads(_price_lists()[provider])
    return providers[0].find_model(model_id, all_providers=providers)


@cache
def _price_lists() -> dict[str, bytes]:
    """Read in a child. Loading them here would cost a worker 5 MB for as long as it lives."""
    command = [sys.executable, "-P", "-m", __name__]
    lists: dict[str, bytes] = pickle.loads(subprocess.check_output(command))
    return lists


def _print_price_lists() -> None:
    """For each agent's provider: its list, then those of the providers whose models it resells."""
    snapshot, lists = get_snapshot(), {}
    for name in {agent.traits.provider for agent in Agent}:
        provider = snapshot.find_provider(None, name, None)
        resold = provider.fallback_model_providers or ()
        lists[name] = pickle.dumps([provider, *(p for p in snapshot.providers if p.id in resold)])
    sys.stdout.buffer.write(pickle.dumps(lists))


def _scaled(rate: Rate, factor: Decimal) -> Rate:
    if isinstance(rate, TieredPrices):
        tiers = [Tier(tier.start, tier.price * factor) for tier in rate.tiers]
        return TieredPrices(rate.base * factor, tiers)
    return rate * factor


if __name__ == "__main__":
    _print_price_lists()
