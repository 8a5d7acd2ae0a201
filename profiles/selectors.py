"""Finding profiles, always inside one workspace, and the errors for one that cannot be used."""

from typing import Any

from django.db.models import Q, QuerySet

from agentsettings.common.errors import Conflict, Forbidden, NotFound
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import Project, Workspace
from profiles.models import (
    PERSONAL_PREFIX,
    SORT_COLUMNS,
    PersonalProfile,
    Profile,
    ProfileVersion,
    SearchText,
)

FEW_MATCHES = 100


class StaleRevision(Conflict):
    def __init__(self, current: Profile) -> None:
        super().__init__(
            f"“{current}” changed since you read it, and is now at revision {current.revision}."
        )


class RequiresConfiguration(Conflict):
    def __init__(self, profile: Profile) -> None:
        super().__init__(
            f"“{profile}” requires configuration: choose a model in place of "
            f"“{profile.unmapped_model}”."
        )


class ProfileUnavailable(Forbidden):
    def __init__(self) -> None:
        super().__init__("Pinned agent profile is unavailable or disabled")


def get_profile(actor: Actor, **lookup: Any) -> Profile:
    if profile := actor.workspace.profiles.filter(**lookup).first():
        return profile
    raise NotFound("There is no such profile in this workspace.")


def personal_profiles_of(actor: Actor) -> QuerySet[PersonalProfile]:
    """Another person's is never found, whatever the actor's role."""
    own = PersonalProfile.objects.filter(workspace=actor.workspace, person=actor.user.pk)
    return own.select_related("based_on")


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


def get_version(profile: Profile, number: int) -> ProfileVersion:
    if version := profile.versions.filter(number=number).first():
        return version
    raise NotFound(f"“{profile}” has no version {number}.")


def default_profile(workspace: Workspace) -> Profile | None:
    return workspace.profiles.filter(is_workspace_default=True).first()


def default_profile_in(project: Project) -> Profile | None:
    return project.profile or default_profile(project.workspace)


def heirs_under(default: Profile) -> QuerySet[Profile]:
    """The profiles that take its allowlist, if it is or becomes the workspace default."""
    return default.workspace.profiles.filter(capability_allowlist=[]).exclude(pk=default.pk)


def search_profiles(workspace: Workspace, query: str = "", sort: str = "name") -> QuerySet[Profile]:
    """Profiles that contain every word of the query. `sort` is a column, with "-" to reverse."""
    profiles = workspace.profiles.all()
    if words := [Q(text__contains=word[:200]) for word in query.casefold().split()[:10]]:
        matching = SearchText.objects.filter(*words, workspace=workspace).values_list(
            "pk", flat=True
        )
        # Finding a rare word scans every row. Do that once, for both the count and the page.
        few = list(matching[:FEW_MATCHES])
        profiles = profiles.filter(pk__in=few if len(few) < FEW_MATCHES else matching)
    ordered = profiles.order_by(SORT_COLUMNS.get(sort.lstrip("-"), SORT_COLUMNS["name"]), "slug")
    return ordered.reverse() if sort.startswith("-") else ordered


def chosen_team_ids(profile: Profile) -> list[int]:
    return sorted(profile.chosen_teams.values_list("team_id", flat=True)) if profile.pk else []


def chosen_team_names(profile: Profile) -> list[str]:
    return sorted(profile.chosen_teams.values_list("team__name", flat=True))


def chosen_people_ids(profile: Profile) -> list[int]:
    return sorted(profile.chosen_people.values_list("user_id", flat=True)) if profile.pk else []
