"""A profile's monthly caps on tokens and cost."""

from collections.abc import Iterator
from decimal import Decimal

from agentsettings.common.characters import dollars
from agentsettings.common.errors import Conflict
from agentsettings.workspaces.access import begin_change
from governor.runs.models import By, Run
from governor.runs.usage.figures import Figures
from governor.runs.usage.totals import month_after, spent_this_month, this_month
from profiles.models import Profile


def usage_this_month(profile: Profile) -> Figures:
    return spent_this_month(profile.workspace_id, By.PROFILE, profile.pk)


def after_spend(run: Run, accounts: list[tuple[By, int]], added: Figures) -> None:
    """`added` is what these accounts have just been charged for this month."""
    pk = dict(accounts).get(By.PROFILE)
    profile = run.profile if pk == run.profile_id else Profile.objects.filter(pk=pk or 0).first()
    if profile and (profile.monthly_token_cap or profile.monthly_cost_cap_usd):
        usage = usage_this_month(profile)
        if any(_reached(profile, usage)) != any(_reached(profile, usage - added)):
            begin_change(profile.workspace_id)  # So that machines hear of it.


def require_under_caps(profile: Profile) -> None:
    if not (profile.monthly_token_cap or profile.monthly_cost_cap_usd):
        return
    usage = usage_this_month(profile)
    if reached := " and ".join(_reached(profile, usage)):
        resets_on = month_after(this_month())
        raise Conflict(
            f"“{profile}” has used {reached} this month. Its caps reset on {resets_on} "
            "at 00:00 UTC, or an admin can raise them."
        )


def _reached(profile: Profile, usage: Figures) -> Iterator[str]:
    tokens, cost = profile.monthly_token_cap, profile.monthly_cost_cap_usd
    if tokens and usage.tokens >= tokens:
        yield f"{usage.tokens:,} of its {tokens:,} tokens"
    if cost and usage.cost_usd >= Decimal(str(cost)):
        yield f"{dollars(usage.cost_usd)} of its {dollars(cost)}"
