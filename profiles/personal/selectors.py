"""Finding a person's own profiles. Another person's is never found, whatever the role."""

from typing import Any

from django.db.models import QuerySet

from agentsettings.common.errors import NotFound
from agentsettings.workspaces.access import Actor
from profiles.access.runnable import launchable_by
from profiles.models import PERSONAL_PREFIX, PersonalProfile
from profiles.selectors import ProfileUnavailable


def personal_profiles_of(actor: Actor) -> QuerySet[PersonalProfile]:
    own = PersonalProfile.objects.filter(workspace=actor.workspace, person=actor.user.pk)
    return own.select_related("based_on")


def launchable_personal_profiles(actor: Actor) -> QuerySet[PersonalProfile]:
    shared = actor.workspace.profiles.filter(launchable_by(actor.user))
    return personal_profiles_of(actor).filter(based_on__in=shared)


def get_personal_profile(actor: Actor, **lookup: Any) -> PersonalProfile:
    if personal := personal_profiles_of(actor).filter(**lookup).first():
        return personal
    raise NotFound("You have no such profile.")


def personal_profile_named(actor: Actor, name: str | None) -> PersonalProfile | None:
    """None if a launch names a shared profile, or none. A lost one never falls back."""
    if not (name and name.lower().startswith(PERSONAL_PREFIX)):
        return None
    slug = name.lower().removeprefix(PERSONAL_PREFIX)
    if personal := personal_profiles_of(actor).filter(slug=slug).first():
        return personal
    raise ProfileUnavailable
