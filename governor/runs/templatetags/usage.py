from datetime import timedelta

from django import template

from agentsettings.money import dollars
from governor.runs.caps import usage_this_month

register = template.Library()
register.simple_tag(usage_this_month)
register.filter(dollars)


@register.filter
def elapsed(duration: timedelta) -> str:
    minutes, seconds = divmod(int(duration.total_seconds()), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"
