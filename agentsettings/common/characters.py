"""Text and money as they are stored and printed. The client uses this too, so no Django."""

import re
from decimal import Decimal

UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def storable(text: str) -> str:
    return UNSTORABLE.sub("?", text)


def printable(text: str) -> str:
    """Text from a file or a model must not be able to drive the terminal."""
    return CONTROLS.sub("?", text.replace("\r\n", "\n"))


def dollars(amount: Decimal | float, digits: int = 2) -> str:
    """To the cent, or to this many significant digits if that is finer: $0.004 is never $0.00."""
    size = abs(Decimal(str(amount)))
    places = max(2, digits - 1 - size.adjusted()) if size else 2
    whole, _, fraction = f"{size:,.{min(places, 8)}f}".partition(".")
    return f"{'-' * (amount < 0)}${whole}.{fraction.rstrip('0'):0<2}"
