from datetime import timedelta

from django import template
from django.db.models import QuerySet

from agentsettings.common.characters import dollars
from capabilities.agents import CLIENTS
from governor.protocol.repositories import repository_key
from governor.runs.checks.visual import Pair, pairs_of, views_in
from governor.runs.files import own_files
from governor.runs.models import Run, RunFile, Status
from governor.runs.usage.caps import usage_this_month
from governor.runs.usage.totals import month_after, this_month

register = template.Library()
register.simple_tag(usage_this_month)
register.simple_tag(this_month)
register.filter(month_after)
register.filter(dollars)
register.filter(repository_key)


@register.filter
def checkout_of(run: Run) -> str:
    """Such as `acme/app · main · 5203ba7`."""
    parts = [repository_key(run.remote).partition("/")[2], run.branch, run.commit[:7]]
    return " · ".join(filter(None, parts))


@register.filter
def client_label(name: str) -> str:
    """A newer machine may name a client that this server does not know."""
    return CLIENTS[name].label if name in CLIENTS else name


@register.filter
def elapsed(duration: timedelta) -> str:
    minutes, seconds = divmod(int(duration.total_seconds()), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


@register.filter
def run_files(run: Run) -> QuerySet[RunFile]:
    return own_files(run).defer("content")


@register.filter
def screenshot_pairs(run: Run) -> list[Pair]:
    views = views_in(run)
    is_worth_showing = views and run.status != Status.RUNNING and run.screenshots.exists()
    return pairs_of(run, views) if is_worth_showing else []
