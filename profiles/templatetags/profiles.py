"""Template tags for a profile's avatar, a person's own and active profiles, and rules."""

from collections import Counter
from typing import Any

from django import template

from agentsettings.workspaces.access import Actor
from profiles.access.runnable import Obstacle, obstacle_to
from profiles.choices import AvatarKind
from profiles.models import PersonalProfile, Profile, StoredRule
from profiles.rules import verdicts, wording
from profiles.selectors import default_profile, personal_profiles_of
from profiles.services.active import active_of

register = template.Library()
register.simple_tag(active_of)
register.simple_tag(default_profile)
register.filter(verdicts.in_plain_words)


@register.simple_tag
def personal_profiles_listed(actor: Actor) -> list[tuple[PersonalProfile, Obstacle | None]]:
    return [(each, obstacle_to(each.based_on, actor.user)) for each in personal_profiles_of(actor)]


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


@register.inclusion_tag("profiles/avatar.html", takes_context=True)
def personal_avatar(
    context: template.Context, personal: PersonalProfile, size: int = 28
) -> dict[str, Any]:
    kind = AvatarKind.IMAGE if personal.png else AvatarKind.INITIAL
    looks = Profile(name=personal.name, color=personal.color, avatar_kind=kind)
    url = context["actor"].workspace.url("personal_profile_avatar", personal.pk)
    return avatar(context, looks, size) | {"url": url}


@register.simple_tag
def lacks_a_profile(actor: Actor) -> bool:
    """Their runs get none, unless a project or a launch names one."""
    active = active_of(actor)
    return not ((active and active.shared) or default_profile(actor.workspace))
