from dataclasses import dataclass, fields
from decimal import Decimal
from operator import add, sub
from typing import Self

from django.db.models import Sum

from governor.runs.models import Counted


@dataclass(frozen=True, slots=True)
class Figures:
    """What the ledger adds up. Money is in millionths of a dollar."""

    runs: int = 0
    unpriced_runs: int = 0
    """Those whose cost is unknown, in whole or in part."""
    unreported_runs: int = 0
    """Those of the unpriced runs that did not say what they used."""
    input_tokens: int = 0
    output_tokens: int = 0
    unpriced_tokens: int = 0
    """Those of the input and output that the cost leaves out."""
    reported_micros: int = 0
    estimated_micros: int = 0

    @classmethod
    def of(cls, row: Counted) -> Self:
        return cls(*(getattr(row, name) for name in FIGURES))

    def __add__(self, other: Self) -> "Figures":
        return Figures(*map(add, self.values, other.values))

    def __sub__(self, other: Self) -> "Figures":
        return Figures(*map(sub, self.values, other.values))

    def __bool__(self) -> bool:
        return any(self.values)

    @property
    def values(self) -> list[int]:
        return [getattr(self, name) for name in FIGURES]

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def micros(self) -> int:
        return self.reported_micros + self.estimated_micros

    @property
    def cost_usd(self) -> Decimal:
        return _dollars(self.micros)

    @property
    def reported_usd(self) -> Decimal:
        return _dollars(self.reported_micros)

    @property
    def estimated_usd(self) -> Decimal:
        return _dollars(self.estimated_micros)


FIGURES = [field.name for field in fields(Figures)]
SUMS = {f"sum_of_{name}": Sum(name, default=0) for name in FIGURES}


def micros(dollars: Decimal) -> int:
    return round(dollars.scaleb(6))


def _dollars(micros: int) -> Decimal:
    return Decimal(micros).scaleb(-6)
