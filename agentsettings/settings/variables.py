"""Reading the environment. A blank variable is the same as none."""

import math
import os
from contextlib import suppress
from typing import TypeVar

from django.core.exceptions import ImproperlyConfigured

Number = TypeVar("Number", int, float)


def text(name: str) -> str:
    """Not by django-environ, which takes a key that starts with $ for another variable's name."""
    return os.environ.get(name, "").strip()


def flag(name: str) -> bool:
    return text(name).lower() in {"1", "on", "true", "yes"}


def amount(name: str, default: Number) -> Number:
    with suppress(ValueError):
        if 0 < (value := type(default)(text(name) or default)) < math.inf:
            return value
    raise ImproperlyConfigured(f"{name} must be a number above zero, such as {default:g}.")
