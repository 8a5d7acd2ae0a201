from typing import Any

from django import template
from PIL import ImageColor

from profiles.models import Profile

register = template.Library()


@register.inclusion_tag("profiles/avatar.html", takes_context=True)
def avatar(context: template.Context, profile: Profile, size: int = 28) -> dict[str, Any]:
    """Drawn as SVG, whose colours are attributes: the content security policy bans inline style."""
    is_light = ImageColor.getcolor(profile.color, "L") > 140  # type: ignore[operator]
    return {
        "actor": context["actor"],
        "profile": profile,
        "size": size,
        "ink": "#111111" if is_light else "#ffffff",
        "initial": profile.avatar_value or profile.name[:1].upper(),
    }
