"""Choosing the profile that a person's own launches use."""

from django.db.models import QuerySet

from agentsettings.common.errors import Conflict
from agentsettings.workspaces.access import Actor, Right, writing
from profiles.access.runnable import obstacle_to
from profiles.models import ActiveProfile, PersonalProfile, Profile
from profiles.selectors import get_personal_profile, get_profile


def active_set(actor: Actor, profile: Profile | PersonalProfile) -> None:
    with writing(actor, Right.RUN):
        choice = ActiveProfile(workspace=actor.workspace, person=actor.user)
        if isinstance(profile, PersonalProfile):
            choice.personal = get_personal_profile(actor, pk=profile.pk)
        else:
            choice.profile, choice.name = get_profile(actor, pk=profile.pk), profile.name
        if reason := obstacle_to(choice.shared, actor.user):
            raise Conflict(f"“{profile}” cannot be your active profile, because {reason}.")
        _active_choice(actor).delete()
        choice.save()


def active_clear(actor: Actor) -> None:
    """This also dismisses the notice of a reset."""
    with writing(actor, Right.RUN):
        _active_choice(actor).delete()


def active_of(actor: Actor) -> ActiveProfile | None:
    """The actor's choice of active profile. One that has become unusable is reset here."""
    # Many people have none, and a join with all of a profile's columns is slow to build.
    choice = _active_choice(actor).prefetch_related("profile", "personal__based_on").first()
    if choice and not choice.notice and (reason := obstacle_to(choice.shared, actor.user)):
        # The notice joins a run's warnings, which admins read, so a personal profile is not named.
        named = f"“{choice.profile or choice.name}”" if choice.name else "Your personal profile"
        choice.notice = f"{named} is no longer your active profile, because {reason}."
        choice.profile = choice.personal = None
        reset = _active_choice(actor).filter(pk=choice.pk)
        reset.update(profile=None, personal=None, notice=choice.notice)
    return choice


def active_for_launch(actor: Actor) -> tuple[str | None, list[str]]:
    """The slug to pin. After a reset, there is a warning instead, until a launch has given it."""
    choice = active_of(actor)
    if choice is None or choice.warned:
        return None, []
    if choice.handle:
        return choice.handle, []
    return None, [choice.notice]


def active_mark_warned(actor: Actor) -> None:
    _active_choice(actor).update(warned=True)


def _active_choice(actor: Actor) -> QuerySet[ActiveProfile]:
    return ActiveProfile.objects.filter(workspace=actor.workspace, person=actor.user)
