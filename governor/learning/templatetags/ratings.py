"""What the governor knows, on the pages of runs, profiles and proposals."""

from typing import Any

from django import template

from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import Role
from governor.learning.evidence import word_on
from governor.learning.golden.evaluations import comparison_for
from governor.learning.models import Watch
from governor.learning.ratings import may_rate
from governor.runs.models import Run

register = template.Library()
register.simple_tag(comparison_for)


@register.inclusion_tag("learning/rating.html")
def rating(actor: Actor, run: Run) -> dict[str, Any]:
    if not may_rate(actor, run):
        return {}
    own = run.ratings.filter(word_of=actor.user.pk).order_by("-by_admin").first()
    pulls = run.pull_requests.order_by("pk")
    return {"actor": actor, "run": run, "word": word_on(run), "own": own, "pulls": pulls}


@register.simple_tag
def frozen_profile_ids(actor: Actor) -> set[int]:
    """Only owners may know of a drift."""
    if actor.role is not Role.OWNER:
        return set()
    frozen = Watch.objects.filter(profile__workspace=actor.workspace).exclude(frozen_at=None)
    return set(frozen.values_list("profile", flat=True))


@register.filter
def percent(share: float) -> int:
    """Rounds, but never to 0 or 100: one failure in 200 is not a perfect record."""
    return round(share * 100) if share in {0, 1} else min(max(round(share * 100), 1), 99)
