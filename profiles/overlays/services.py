"""Saving overlays, and choosing the profile that a person's own launches use."""

from collections.abc import Mapping
from typing import Any

from django.db.models import Q, QuerySet

from agentsettings.common.errors import Conflict
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.models import Project, User
from profiles.access.runnable import obstacle_to
from profiles.models import ActiveProfile, Overlay, PersonalProfile, Profile
from profiles.overlays.rules import FIELDS, require_usable_model, validated
from profiles.selectors import get_personal_profile, get_profile


class OverlayAction(audit.Action):
    UPDATED = "overlay.updated", "set the overlay of"
    DELETED = "overlay.deleted", "removed the overlay of"


def overlays_of(actor: Actor, profile: Profile) -> QuerySet[Overlay]:
    """Every project's, and the actor's own. Nobody sees another person's."""
    return profile.overlays.filter(Q(person=None) | Q(person=actor.user)).select_related("project")


def overlay_for(actor: Actor, profile: Profile, project: Project | None) -> Overlay:
    """The project's, or with no project the actor's own. Unsaved if there is none yet."""
    owner = {"project": project, "person": None if project else actor.user}
    return profile.overlays.filter(**owner).first() or Overlay(profile=profile, **owner)


def overlay_update(
    actor: Actor, profile: Profile, project: Project | None, values: Mapping[str, Any]
) -> Overlay:
    """Changes only the fields in `values`. None unsets one, and an empty overlay is removed."""
    with writing(actor, Right.MANAGE if project else Right.RUN):
        profile = get_profile(actor, pk=profile.pk)
        overlay = overlay_for(actor, profile, project)
        before, after = overlay.values, validated({**overlay.values, **values})
        if after == before:
            return overlay
        require_usable_model(profile, before, after)
        overlay.values = after
        if after:
            overlay.save()
        else:
            overlay.delete()
        changes = audit.changes(before, dict.fromkeys(before) | after)
        detail = changes if project else {"fields": list(changes["after"])}
        action = OverlayAction.UPDATED if after else OverlayAction.DELETED
        audit.record(actor, action, overlay, detail, profile_id=profile.pk)
    return overlay


def overlay_delete(actor: Actor, profile: Profile, project: Project | None) -> None:
    overlay_update(actor, profile, project, dict.fromkeys(FIELDS))


def forget_member(actor: Actor, user: User) -> None:
    Overlay.objects.filter(profile__workspace=actor.workspace, person=user).delete()
    ActiveProfile.objects.filter(workspace=actor.workspace, person=user).delete()
    PersonalProfile.objects.filter(workspace=actor.workspace, person=user).delete()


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
    choice = _active_choice(actor).select_related("profile", "personal__based_on").first()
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
