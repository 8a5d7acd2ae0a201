"""Reading a profile's `visual_verify` checks. The launcher does too, so this imports no Django."""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

VISUAL_VERIFY = "visual_verify"
DEFAULTS = {
    "capture_routes": ["/"],
    "viewports": ["1280x800"],
    "judge_threshold": 0.8,
    "serve_command": "",
}

View = tuple[str, str]
"""A route and a viewport."""


def with_defaults(entry: Mapping[str, Any]) -> dict[str, Any]:
    return DEFAULTS | {name: entry[name] for name in DEFAULTS if entry.get(name) not in (None, [])}


def views_of(entry: Mapping[str, Any]) -> list[View]:
    settings = with_defaults(entry)
    return list(dict.fromkeys(product(settings["capture_routes"], settings["viewports"])))


def visual_checks_in(checks: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """The visual ones among post-flight checks, with their defaults filled in."""
    return [with_defaults(check) for check in checks if check["kind"] == VISUAL_VERIFY]
