import math
from dataclasses import dataclass

Z_95 = 1.96


@dataclass(frozen=True)
class Rate:
    """A share, with its sample size and 95% Wilson interval."""

    value: float
    low: float
    high: float
    sample: int


def rate(hits: int, sample: int) -> Rate | None:
    """None is "not measured", which is not zero."""
    if not sample:
        return None
    share, spread = hits / sample, Z_95**2 / sample
    centre = (share + spread / 2) / (1 + spread)
    margin = math.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return Rate(share, max(0, centre - margin), min(1, centre + margin), sample)
