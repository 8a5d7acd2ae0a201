from django import template

from governor.runs.models import Run, Status
from governor.runs.visual.screenshots import Pair, pairs_of, views_in

register = template.Library()


@register.filter
def screenshot_pairs(run: Run) -> list[Pair]:
    views = views_in(run)
    is_worth_showing = views and run.status != Status.RUNNING and run.screenshots.exists()
    return pairs_of(run, views) if is_worth_showing else []
