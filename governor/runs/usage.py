"""A profile's monthly caps on tokens and cost."""

from collections.abc import Iterator
from datetime import date
from decimal import Decimal

from django.utils import timezone

from agentsettings.common.characters import dollars
from agentsettings.common.errors import Conflict
from agentsettings.workspaces.access import begin_change
from governor.runs.models import MonthlyUsage, Purpose, Run
from profiles.models import Profile


def usage_this_month(profile: Profile) -> MonthlyUsage:
    key = {"profile": profile, "month": _this_month()}
    return MonthlyUsage.objects.filter(**key).first() or MonthlyUsage(**key)


def add_usage(run: Run) -> None:
    """Once for each run, with the workspace locked. A judge spends for the run that it judges."""
    payer = run.parent if run.purpose == Purpose.JUDGE else run
    if payer is None or payer.profile is None:
        return
    tokens = (run.input_tokens or 0) + (run.output_tokens or 0)
    unpriced = tokens if run.cost_usd is None else 0
    add_to_month(payer.profile, tokens, run.cost_usd or Decimal(0), unpriced)


def add_to_month(profile: Profile, tokens: int, cost: Decimal, unpriced_tokens: int) -> None:
    """Call it with the workspace locked."""
    usage = usage_this_month(profile)
    was_capped = any(_reached(profile, usage))
    usage.tokens += tokens
    usage.unpriced_tokens += unpriced_tokens
    usage.cost_usd += cost
    usage.save()
    if not was_capped and any(_reached(profile, usage)):
        begin_change(profile.workspace_id)  # So that machines hear of it.


def require_under_caps(profile: Profile) -> None:
    if not (profile.monthly_token_cap or profile.monthly_cost_cap_usd):
        return
    usage = usage_this_month(profile)
    if reached := " and ".join(_reached(profile, usage)):
        raise Conflict(
            f"“{profile}” has used {reached} this month. Its caps reset on {usage.resets_on} "
            "at 00:00 UTC, or an admin can raise them."
        )


def _reached(profile: Profile, usage: MonthlyUsage) -> Iterator[str]:
    tokens, cost = profile.monthly_token_cap, profile.monthly_cost_cap_usd
    if tokens and usage.tokens >= tokens:
        yield f"{usage.tokens:,} of its {tokens:,} tokens"
    if cost and usage.cost_usd >= Decimal(str(cost)):
        yield f"{dollars(usage.cost_usd)} of its {dollars(cost)}"


def _this_month() -> date:
    return timezone.now().date().replace(day=1)
