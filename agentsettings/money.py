"""Amounts of money, as people read them. The launcher uses this too, so it needs no Django."""

from decimal import Decimal


def dollars(amount: Decimal | float, digits: int = 2) -> str:
    """To the cent, or to this many significant digits if that is finer: $0.004 is never $0.00."""
    size = abs(Decimal(str(amount)))
    places = max(2, digits - 1 - size.adjusted()) if size else 2
    whole, _, fraction = f"{size:,.{min(places, 8)}f}".partition(".")
    return f"{'-' * (amount < 0)}${whole}.{fraction.rstrip('0'):0<2}"
