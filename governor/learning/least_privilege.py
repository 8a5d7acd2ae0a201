"""Proposing to drop the grants that a profile's runs never use."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

from django.core.cache import cache
from django.db import transaction
from django.db.models import Count

from agentsettings.workspaces.access import lock_workspace
from agentsettings.workspaces.models.audit import WENT_AHEAD
from capabilities.inventory import inventory_of
from capabilities.tools import Tier, Tool
from governor.inbox.models import Status
from governor.inbox.services import withdraw
from governor.learning.proposals import ALLOWLIST, impact_of_keeping, propose
from profiles.access.impact import gateway_calls, heirs_of
from profiles.models import Profile, ProfileVersion
from profiles.policy import grants

# With less history than this, a grant may be unused only by chance.
LEAST_RUNS, LEAST_CALLS = 20, 100
REVIEW_INTERVAL = timedelta(hours=1)


def review_grants() -> None:
    if cache.add("grants-reviewed", True, timeout=REVIEW_INTERVAL.total_seconds()):
        for profile in Profile.objects.filter(enabled=True).exclude(capability_allowlist=[]):
            propose_narrowing(profile)


def propose_narrowing(profile: Profile) -> None:
    """Proposes once for each allowlist, and again only if an edit has outdated the proposal."""
    since = _last_change(profile)
    subject = f"grants of version {since.number}"
    raised = profile.decisions.filter(subject=subject).exclude(status=Status.WITHDRAWN)
    withdraw(raised.filter(payload__version__lt=profile.version), "The profile has changed.")
    if raised.exists():
        return

    inventory = inventory_of(profile.workspace)
    profile_ids = [profile.pk, *(heir.pk for heir in heirs_of(profile))]
    calls = gateway_calls(profile_ids, (tool.name for tool in inventory))
    events = calls.filter(outcome__in=WENT_AHEAD, created_at__gte=since.created_at).order_by()
    history = events.aggregate(calls=Count("id"), runs=Count("run_id", distinct=True))
    if history["runs"] < LEAST_RUNS or history["calls"] < LEAST_CALLS:
        return
    called = events.values_list("target", flat=True).distinct()
    unused = unused_grants(profile.capability_allowlist, called, inventory)
    if not unused:
        return

    kept = without(profile.capability_allowlist, unused)
    impact = impact_of_keeping(profile, kept)
    evidence = history | {
        "summary": f"None of {history['calls']:,} calls in {history['runs']:,} runs since "
        f"version {since.number} used {', '.join(unused)}.",
        "unused": unused,
        "impact": {"examined": impact.examined, "blocked": impact.blocked, "asked": impact.asked},
    }
    with transaction.atomic():
        lock_workspace(profile.workspace_id)
        if not raised.exists():
            propose(
                profile, "drop unused grants", {ALLOWLIST: kept}, subject=subject, evidence=evidence
            )


def unused_grants(
    allowlist: Sequence[str], called: Iterable[str], tools: Iterable[Tool]
) -> list[str]:
    names = set(called)
    known = [tool for tool in tools if tool.name in names]
    # A tool that its server no longer offers may come back, in any tier.
    gone = [Tool(name, Tier.READ, also_in=tuple(Tier)) for name in names - {t.name for t in known}]
    used = {grants.BASELINE}
    for tool in [*known, *gone]:
        if tool.tier is not Tier.BASELINE:
            used.update(grants.covering(tool))
    return [grant for grant in allowlist if grant.lower() not in used]


def without(allowlist: Sequence[str], unused: Sequence[str]) -> list[str]:
    """Never empty: a profile with an empty allowlist inherits one, which could grant more."""
    return [grant for grant in allowlist if grant not in unused] or [grants.BASELINE]


def _last_change(profile: Profile) -> ProfileVersion:
    versions = profile.versions.defer("snapshot").iterator()
    return next(each for each in versions if ALLOWLIST in each.changed or each.number == 1)
