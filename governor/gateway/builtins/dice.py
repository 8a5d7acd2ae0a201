"""Real chance for an agent that needs some, since a model's own picks are far from random."""

import re
import secrets
from typing import Any

from django.core.exceptions import ValidationError

from capabilities.tools import Tier
from governor.gateway.builtins.registry import builtin, text
from governor.gateway.sessions import Session

MOST_DICE, MOST_SIDES = 100, 1_000_000
FORMULA = re.compile(
    r"(?:(?P<dice>\d*)d)?(?P<sides>\d+) *(?:(?P<sign>[+-]) *(?P<modifier>\d{1,7}))?",
    re.ASCII | re.IGNORECASE,
)


@builtin(
    "dice.roll",
    Tier.READ,
    {"formula": text("Such as d20, 3d6 or 2d8+4. A number alone is one die of that size.", 32)},
    required=["formula"],
    named_only=True,
)
def roll(session: Session, formula: str) -> dict[str, Any]:
    """Roll fair dice, and get each die and the total."""
    if not (parts := FORMULA.fullmatch(formula.strip())):
        raise ValidationError({"formula": "Write it like d20, 3d6 or 2d8+4."})
    dice, sides = int(parts["dice"] or 1), int(parts["sides"])
    if not (1 <= dice <= MOST_DICE and 1 <= sides <= MOST_SIDES):
        limits = f"Roll 1 to {MOST_DICE} dice, with 1 to {MOST_SIDES:,} sides."
        raise ValidationError({"formula": limits})
    rolls = [secrets.randbelow(sides) + 1 for _ in range(dice)]
    modifier = int(parts["sign"] + parts["modifier"]) if parts["sign"] else 0
    return {"rolls": rolls, "modifier": modifier, "total": sum(rolls) + modifier}
