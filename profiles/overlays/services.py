"""Saving overlays."""

from collections.abc import Mapping
from typing import Any

from django.db.models import Q, QuerySet

from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.models import Project, User
from profiles.models import ActiveProfile, Overlay, PersonalProfile, Profile
from profiles.overlays.rules import FIELDS, require_usable_model, validated
from profiles.selectors import get_profile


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
