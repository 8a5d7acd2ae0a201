"""The folder for a team. Without it, a rule that asks the team could not be imported."""

from functools import partial

from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import Team
from agentsettings.workspaces.services.teams import find_team, team_create
from profiles.formats.native import folders
from profiles.formats.native.folders import STRING, FolderReader, FolderWriter
from profiles.formats.reading import Destination, Draft, Kind, Outcome, Status

FIELDS = {"name": STRING, "group": STRING}


def write(team: Team) -> dict[str, bytes]:
    folder = FolderWriter(Kind.TEAM, folders.folder_name(team.name, fallback="team"))
    return folder.finish({"name": team.name, "group": team.group})


def _read(folder: FolderReader, into: Destination) -> Draft:
    name, group = folder.document["name"], folder.document.get("group", "")
    return Draft(name, partial(_save, into.actor, name, group))


def _save(actor: Actor, name: str, group: str) -> Outcome:
    """An import never changes who is in a team that is here already."""
    if existing := find_team(actor.workspace, name):
        note = f"Here it does not follow the group “{group}”."
        return Status.UNCHANGED, [] if group in ("", existing.group) else [note]
    team_create(actor, name=name, group=group)
    who = f"It follows the group “{group}”." if group else "It has no people until you add them."
    return Status.CREATED, [who]


FORMAT = folders.format_of(Kind.TEAM, _read, FIELDS, "name")
