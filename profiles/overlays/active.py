"""The profile that a person's own launches pin when they name none."""

from django.db.models import QuerySet

from agentsettings.errors import Conflict
from agentsettings.workspaces.access import Actor, Right, writing
from profiles.models import Profile
from profiles.overlays.models import ActiveProfile
from profiles.runnable import obstacle_to
from profiles.selectors import get_profile


def active_set(actor: Actor, profile: Profile) -> None:
    with writing(actor, Right.RUN):
        profile = get_profile(actor, pk=profile.pk)
        if reason := obstacle_to(profile, actor.user):
            raise Conflict(f"“{profile}” cannot be your active profile, because {reason}.")
        _own(actor).delete()
        _own(actor).create(
            workspace=actor.workspace, person=actor.user, profile=profile, name=profile.name
        )


def active_clear(actor: Actor) -> None:
    """This also dismisses the notice of a reset."""
    with writing(actor, Right.RUN):
        _own(actor).delete()


def active_of(actor: Actor) -> ActiveProfile | None:
    """Resets a choice that has become unusable."""
    choice = _own(actor).select_related("profile").first()
    if choice and not choice.notice and (reason := obstacle_to(choice.profile, actor.user)):
        name = choice.profile or choice.name
        choice.notice = f"“{name}” is no longer your active profile, because {reason}."
        choice.profile = None
        _own(actor).filter(pk=choice.pk).update(profile=None, notice=choice.notice)
    return choice


def active_for_launch(actor: Actor) -> tuple[str | None, list[str]]:
    """The slug to pin, and the notice of a reset if no launch has carried it yet."""
    choice = active_of(actor)
    if choice is None or choice.warned:
        return None, []
    if choice.profile:
        return choice.profile.slug, []
    _own(actor).update(warned=True)
    return None, [choice.notice]


def _own(actor: Actor) -> QuerySet[ActiveProfile]:
    return ActiveProfile.objects.filter(workspace=actor.workspace, person=actor.user)
