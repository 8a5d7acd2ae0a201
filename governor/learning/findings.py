"""The evidence for a drift: how runs went before the change, and since."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from agentsettings.money import dollars
from governor.learning.models import Observation
from governor.learning.statistics.drift import Signal
from profiles.models import Profile

RUNS_BEFORE = 200
# The last good version is the one that most of these last steady runs had.
STEADY_RUNS = 40


def describe(profile: Profile, signal: Signal, runs_since: int) -> dict[str, Any]:
    recent = list(profile.observations.filter(watched=True)[: runs_since + RUNS_BEFORE])
    since, before = recent[:runs_since], recent[runs_since:]
    then, now = _figures(before), _figures(since)
    if signal == "success":
        change = f"Success fell from {then['success']:.0%} to {now['success']:.0%}"
    else:
        change = f"Mean cost rose from {dollars(then['cost'] or 0)} to {dollars(now['cost'] or 0)}"
    return {
        "signal": signal,
        "summary": f"{change} over the last {len(since)} runs, against the {len(before)} before.",
        "before": then,
        "since": now,
        "model": Counter(each.model for each in since).most_common(1)[0][0],
        "last_good_version": _last_good_version(before, since),
    }


def _last_good_version(before: Sequence[Observation], since: Sequence[Observation]) -> int | None:
    """The version that had a steady record just before, if the bad runs had a later one."""
    steady = Counter(each.version for each in before[:STEADY_RUNS]).most_common(1)
    return steady[0][0] if steady and steady[0][0] < since[0].version else None


def _figures(observations: Sequence[Observation]) -> dict[str, Any]:
    costs = [each.cost for each in observations if each.cost is not None]
    return {
        "runs": len(observations),
        "success": fmean([each.success for each in observations] or [0]),
        "cost": fmean(costs) if costs else None,
    }
