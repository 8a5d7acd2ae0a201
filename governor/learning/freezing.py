"""Watching a profile for drift, freezing its selection on a signal, and lifting the freeze."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, Subquery, When
from django.utils import timezone

from agentsettings.common.characters import dollars
from agentsettings.common.errors import Conflict
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from governor.inbox.services import withdraw
from governor.learning import selection, statistics
from governor.learning.models import LearningAction, Observation, PullRequest, Rating, Watch
from governor.learning.statistics import Said, Signal
from profiles.models import Profile

# The subject of the proposals that a freeze raises.
DRIFT = "drift"
# The runs since a drift began are compared with this many before it.
RUNS_BEFORE = 200
# The last good version is the commonest one among this many runs just before the drift.
STEADY_RUNS = 40
# A drift puts the old record in doubt, so lifting a freeze scales it down to this many runs.
RUNS_REMEMBERED = 10
# Below this a weight is not scaled further, since PostgreSQL refuses to underflow.
LEAST_WEIGHT = 1e-9


def watch(observation: Observation) -> dict[str, Any] | None:
    """Feeds a drift test. If this outcome freezes the profile, returns the evidence for that."""
    profile = observation.profile
    watching, _ = Watch.objects.get_or_create(profile=profile)
    if watching.frozen_at:
        return None
    is_vouched_for = observation.word_of is None
    # People are harder to please than an exit code, so the two kinds are never compared.
    alike = profile.observations.filter(watched=True, word_of__isnull=is_vouched_for)
    if is_vouched_for:
        detector = watching.detector
        signal = detector.observe(observation.model, observation.success, observation.cost)
        watching.detector = detector
        runs_since = getattr(detector, signal).runs if signal else 0
    else:
        runs_since = statistics.shared_fall(_words_in(alike)) or 0
        signal = "success" if runs_since else None
    if signal:
        Observation.objects.filter(pk=observation.pk).update(signal=signal)
        records = selection.records_of(profile, profile.default_agent)
        watching.frozen_at = timezone.now()
        watching.frozen_model = (
            statistics.incumbent(records, profile.success_value_usd) if records else ""
        )
        watching.finding = _finding(alike, signal, runs_since)
    watching.save()
    return watching.finding if signal else None


def freeze_of(profile: Profile) -> Watch | None:
    return Watch.objects.filter(profile=profile).exclude(frozen_at=None).first()


def freeze_lift(actor: Actor, profile: Profile) -> None:
    """Accepts the current success rate and cost as the new baseline, and resumes learning."""
    with writing(actor, Right.OWN):
        if not Watch.objects.filter(profile=profile).exclude(frozen_at=None).delete()[0]:
            raise Conflict(f"“{profile}” is not frozen.")
        for arm in profile.arms.filter(runs__gt=RUNS_REMEMBERED):
            # So that a change of mind takes out no more than is left of an outcome.
            in_arm = profile.observations.filter(agent=arm.agent, model=arm.model)
            in_arm.filter(weight__gt=LEAST_WEIGHT).update(
                weight=F("weight") * (RUNS_REMEMBERED / arm.runs)
            )
        profile.observations.filter(watched=True).exclude(word_of=None).update(watched=False)
        share = RUNS_REMEMBERED / F("runs")
        totals = ("runs", "successes", "priced_runs", "total_cost")
        profile.arms.filter(runs__gt=RUNS_REMEMBERED).update(**{n: F(n) * share for n in totals})
        withdraw(profile.decisions.filter(subject=DRIFT), "The freeze was lifted.")
        audit.record(actor, LearningAction.FREEZE_LIFTED, profile.slug, profile_id=profile.pk)


def _words_in(observations: QuerySet[Observation]) -> list[Said]:
    """The latest, oldest first."""
    ratings = Rating.objects.filter(run=OuterRef("run"))
    pulls = PullRequest.objects.filter(run=OuterRef("run"))
    closer = Subquery(pulls.filter(merged=False).order_by("pk").values("closed_by")[:1])
    was_liked = Exists(ratings.filter(by_admin=False, success=True))
    was_good = Q(was_liked) | Q(Exists(pulls.filter(merged=True)))
    rows = observations.annotate(
        closed_by=Case(When(~Exists(ratings), success=False, then=closer)),
        hides=Case(When(was_good & ~Q(word_of=F("run__person")), then=True), default=False),
    ).values_list("word_of", "model", "success", "closed_by", "hides")
    return [Said._make(row) for row in rows[: statistics.WORDS_READ]][::-1]


def _finding(
    observations: QuerySet[Observation], signal: Signal, runs_since: int
) -> dict[str, Any]:
    """How runs went before the drift began, and since."""
    recent = list(observations[: runs_since + RUNS_BEFORE])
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
    """The version in use just before the drift, if the latest run had a newer one."""
    steady = Counter(each.version for each in before[:STEADY_RUNS]).most_common(1)
    return steady[0][0] if steady and steady[0][0] < since[0].version else None


def _figures(observations: Sequence[Observation]) -> dict[str, Any]:
    costs = [each.cost for each in observations if each.cost is not None]
    return {
        "runs": len(observations),
        "success": fmean([each.success for each in observations] or [0]),
        "cost": fmean(costs) if costs else None,
    }
