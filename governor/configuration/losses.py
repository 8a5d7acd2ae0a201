"""What pruning a thing takes with it, which putting its file back would not restore."""

from agentsettings.workspaces.models import Project, Team
from capabilities.models import McpServer
from governor.configuration.things import Thing
from governor.deletions import effects_of_deleting
from profiles.models import Profile


def deleted_with(thing: Thing) -> list[str]:
    """As the browser's dialog lists it."""
    if isinstance(thing.row, Team) and thing.row.scim_id:  # It is never pruned.
        return []
    return effects_of_deleting(thing.row).get("Deleted with it:", [])


def holds_peoples_things(thing: Thing) -> bool:
    """A new name in a file is a deletion too, so these are not lost without `--force`."""
    match thing.row:
        case Project() as project:
            return project.backlog.exists()
        case Profile() as profile:
            overlays = profile.overlays.filter(person__isnull=False)
            theirs = (overlays, profile.personal_profiles, profile.chosen_people)
            return any(rows.exists() for rows in theirs)
        case Team() as team:
            return not team.group and team.places.exists()
        case McpServer() as server:
            return server.oauth_grants.exists()
    return False
