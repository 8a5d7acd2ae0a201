from typing import Any

from django import template

from agentsettings.workspaces.access import Actor
from governor.learning.evidence import can_be_rated
from governor.learning.models import Observation
from governor.runs.models import Run

register = template.Library()


@register.inclusion_tag("learning/rating.html")
def rating(actor: Actor, run: Run) -> dict[str, Any]:
    if not (actor.can_manage and can_be_rated(run)):
        return {}
    observation = Observation.objects.filter(run=run).first()
    return {"actor": actor, "run": run, "observation": observation}
