from datetime import timedelta
from decimal import Decimal

from django import template

from governor.runs.caps import usage_this_month

register = template.Library()
register.simple_tag(usage_this_month)


@register.filter
def dollars(amount: Decimal | float) -> str:
    if amount < 0:
        return f"-${-amount:,.2f}"
    return "< $0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


@register.filter
def elapsed(duration: timedelta) -> str:
    minutes, seconds = divmod(int(duration.total_seconds()), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"
