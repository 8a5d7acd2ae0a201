"""Template tags for a profile's avatar, and for a person's active profile."""

from typing import Any

from django import template

from profiles.models import Profile
from profiles.overlays.services import active_of

register = template.Library()
register.simple_tag(active_of)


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
