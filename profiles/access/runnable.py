"""Whether a person may run a profile. Launches, claims, delegation and the gateway all ask here."""

from enum import Enum, StrEnum

from django.db.models import Exists, OuterRef, Q, QuerySet

from agentsettings.common.errors import Forbidden
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import User
from profiles.choices import RunnableBy
from profiles.models import ChosenTeam, PersonalProfile, Profile, ProfilePermission
from profiles.selectors import ProfileUnavailable, RequiresConfiguration, personal_profiles_of


class Obstacle(StrEnum):
    """Each is worded to follow "because"."""

    DELETED = "it was deleted"
    DISABLED = "it is disabled"
    SUBAGENT_ONLY = "it runs only as a subagent"
    NOT_CHOSEN = "only chosen people may run it"
    UNCONFIGURED = "it requires configuration"


class Stage(Enum):
    """How far a run has come. Each value lists the obstacles that no longer count by then."""

    LAUNCH = ()
    START = (Obstacle.SUBAGENT_ONLY,)
    """It is delegated, part of an evaluation, or being taken from the queue."""
    UNDER_WAY = (Obstacle.SUBAGENT_ONLY, Obstacle.UNCONFIGURED)
    """It keeps the model that it started with, so an unmapped one does not stop it."""


def is_open_to(profile: Profile, person: User) -> bool:
    """Not `has_perm`, which would say yes to every superuser."""
    is_open = profile.runnable_by == RunnableBy.EVERYONE
    return is_open or Profile.objects.filter(_chooses(person), pk=profile.pk).exists()


def obstacle_to(
    profile: Profile | None, person: User, stage: Stage = Stage.LAUNCH
) -> Obstacle | None:
    """`profile` is None when the one that was pinned has been deleted."""
    if profile is None:
        return Obstacle.DELETED
    found = {
        Obstacle.DISABLED: not profile.enabled,
        Obstacle.SUBAGENT_ONLY: profile.subagent_only,
        Obstacle.NOT_CHOSEN: not is_open_to(profile, person),
        Obstacle.UNCONFIGURED: bool(profile.unmapped_model),
    }
    return next((each for each, holds in found.items() if holds and each not in stage.value), None)


def require_runnable(profile: Profile | None, person: User, stage: Stage = Stage.LAUNCH) -> None:
    obstacle = obstacle_to(profile, person, stage)
    if profile is None or obstacle is Obstacle.DISABLED:
        raise ProfileUnavailable
    if obstacle is Obstacle.UNCONFIGURED:
        raise RequiresConfiguration(profile)
    if obstacle:
        raise Forbidden(f"{person} may not run “{profile}”, because {obstacle}.")


def launchable_by(person: User) -> Q:
    """`obstacle_to` as a filter: the profiles that the person may launch."""
    is_open = Q(runnable_by=RunnableBy.EVERYONE) | _chooses(person)
    return Q(is_open, enabled=True, subagent_only=False, unmapped_model="")


def launchable_personal_profiles(actor: Actor) -> QuerySet[PersonalProfile]:
    shared = actor.workspace.profiles.filter(launchable_by(actor.user))
    return personal_profiles_of(actor).filter(based_on__in=shared)


def _chooses(person: User) -> Q:
    by_name = ProfilePermission.objects.filter(content_object=OuterRef("pk"), user=person)
    by_team = ChosenTeam.objects.filter(profile=OuterRef("pk"), team__members=person)
    return Q(Exists(by_name)) | Q(Exists(by_team))
