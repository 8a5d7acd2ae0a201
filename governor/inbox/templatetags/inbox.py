from typing import Any

from django import template

from governor.inbox.models import Status
from governor.inbox.selectors import visible_decisions

register = template.Library()


@register.inclusion_tag("inbox/count.html", takes_context=True)
def inbox_count(context: template.Context) -> dict[str, Any]:
    actor = context["actor"]
    return {"actor": actor, "waiting": visible_decisions(actor, status=Status.PENDING).count()}
