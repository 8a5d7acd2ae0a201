"""Watching a profile for drift, freezing its selection on a signal, and lifting the freeze."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from django.db.models import F
from django.utils import timezone

from agentsettings.common.characters import dollars
from agentsettings.common.errors import Conflict
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from governor.inbox.services import withdraw
from governor.learning import proposals, selection, statistics
from governor.learning.models import LearningAction, Observation, Watch
from governor.learning.statistics import Signal
from profiles.models import Profile

RUNS_BEFORE = 200
# The last good version is the one that most of these last steady runs had.
STEADY_RUNS = 40

# After a drift the old record is in doubt, so each model keeps only this much weight of it.
RUNS_REMEMBERED = 10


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


def watch(observation: Observation) -> None:
    profile = observation.profile
    watching, _ = Watch.objects.get_or_create(profile=profile)
    if watching.frozen_at:
        return
    detector = watching.detector
    signal = detector.observe(observation.model, observation.success, observation.cost)
    watching.detector = detector
    if signal:
        Observation.objects.filter(pk=observation.pk).update(signal=signal)
        records = selection.records_of(profile, profile.default_agent)
        watching.frozen_at = timezone.now()
        watching.frozen_model = (
            statistics.incumbent(records, profile.success_value_usd) if records else ""
        )
        watching.finding = describe(profile, signal, getattr(detector, signal).runs)
        proposals.propose_remedies(profile, watching.finding)
    watching.save()


def freeze_of(profile: Profile) -> Watch | None:
    return Watch.objects.filter(profile=profile).exclude(frozen_at=None).first()


def freeze_lift(actor: Actor, profile: Profile) -> None:
    """Takes things as they are now for normal, and starts learning and watching from there."""
    with writing(actor, Right.OWN):
        if not Watch.objects.filter(profile=profile).exclude(frozen_at=None).delete()[0]:
            raise Conflict(f"“{profile}” is not frozen.")
        share = RUNS_REMEMBERED / F("runs")
        totals = ("runs", "successes", "priced_runs", "total_cost")
        profile.arms.filter(runs__gt=RUNS_REMEMBERED).update(**{n: F(n) * share for n in totals})
        withdraw(profile.decisions.filter(subject=proposals.DRIFT), "The freeze was lifted.")
        audit.record(actor, LearningAction.FREEZE_LIFTED, profile.slug, profile_id=profile.pk)
