"""Template tags for a profile's avatar, a person's active profile, and rules."""

from collections import Counter
from typing import Any

from django import template

from profiles.models import Profile, StoredRule
from profiles.overlays.services import active_of
from profiles.rules import wording

register = template.Library()
register.simple_tag(active_of)


@register.filter
def sentence(rule: StoredRule) -> str:
    return wording.sentence(rule.as_rule())


@register.filter
def most_common(counts: Counter[str], limit: int) -> list[tuple[str, int]]:
    """A template's own look-up of the method would find a count of zero."""
    return counts.most_common(limit)


@register.inclusion_tag("profiles/avatar.html", takes_context=True)
def avatar(context: template.Context, profile: Profile, size: int = 28) -> dict[str, Any]:
    """Drawn as SVG, whose colours are attributes: the content security policy bans inline style."""
    red, green, blue = bytes.fromhex(profile.color[1:])
    is_light = 0.299 * red + 0.587 * green + 0.114 * blue > 140
    return {
        "actor": context["actor"],
        "profile": profile,
        "size": size,
        "ink": "#111111" if is_light else "#ffffff",
        "initial": profile.avatar_value or profile.name[:1].upper(),
    }
