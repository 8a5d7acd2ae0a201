"""The profile field of other apps' forms."""

from django.db.models import QuerySet

from agentsettings.common.characters import storable
from agentsettings.web.forms import Picker
from agentsettings.workspaces.access import Actor
from profiles.access.runnable import launchable_by, launchable_personal_profiles
from profiles.models import Profile
from profiles.selectors import search_profiles


def offered(actor: Actor, query: str = "", *, only_usable: bool) -> QuerySet[Profile]:
    profiles = search_profiles(actor.workspace, query)
    return profiles.filter(launchable_by(actor.user)) if only_usable else profiles


def own_choices(actor: Actor) -> dict[str, str]:
    """For a picker whose launch is the person's own."""
    return {each.handle: f"{each} (mine)" for each in launchable_personal_profiles(actor)}


def profile_picker(
    actor: Actor, chosen: str | None, *, kept: dict[str, str], only_usable: bool
) -> Picker:
    """Its values are slugs."""
    rows = offered(actor, only_usable=only_usable).values_list("slug", "name")
    if chosen:
        kept = kept | dict(rows.filter(slug=storable(chosen)))
    search_url = actor.workspace.url("profile_options") + ("?usable" if only_usable else "")
    return Picker(rows, kept=kept, search_url=search_url)
