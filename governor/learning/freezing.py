"""Watching a profile for drift, freezing its selection on a signal, and lifting the freeze."""

from django.db.models import F
from django.utils import timezone

from agentsettings.errors import Conflict
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from governor.inbox.services import withdraw
from governor.learning import findings, proposals, selection
from governor.learning.audit import LearningAction
from governor.learning.models import Observation, Watch
from governor.learning.statistics import bandit
from profiles.models import Profile

# After a drift the old record is in doubt, so each model keeps only this much weight of it.
RUNS_REMEMBERED = 10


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
            bandit.incumbent(records, profile.success_value_usd) if records else ""
        )
        watching.finding = findings.describe(profile, signal, getattr(detector, signal).runs)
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
