"""The workspace's autonomy, which holds every profile that has none of its own."""

from functools import partial
from typing import Any

from agentsettings.autonomy import OVERRIDES_SCHEMA, Level
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import Workspace
from agentsettings.workspaces.services.workspaces import workspace_update
from profiles.formats.native.folders import FolderReader, FolderWriter, format_of, record_of
from profiles.formats.reading import Destination, Draft
from profiles.formats.report import Kind, Outcome, Status

NAME = "autonomy"
FIELDS = {
    "autonomy_level": {"enum": [level.value for level in Level]},
    "autonomy_overrides": OVERRIDES_SCHEMA,
}


def is_as_shipped(workspace: Workspace) -> bool:
    return _values(workspace) == _values(Workspace())


def write(workspace: Workspace) -> dict[str, bytes]:
    return FolderWriter(Kind.WORKSPACE, NAME).finish(_values(workspace))


def describe(workspace: Workspace) -> str:
    overrides = sorted((workspace.autonomy_overrides or {}).items())
    named = ", ".join(f"{axis}: {effect}" for axis, effect in overrides)
    return workspace.autonomy_level.title() + (f" ({named})" if named else "")


def _values(workspace: Workspace) -> dict[str, Any]:
    return {name: getattr(workspace, name) or None for name in FIELDS}


def _read(folder: FolderReader, into: Destination) -> Draft:
    return Draft(NAME, partial(_save, into.actor, folder.document))


def _save(actor: Actor, values: dict[str, Any]) -> Outcome:
    before = Workspace.objects.get(pk=actor.workspace.pk)
    if _values(before) == _values(Workspace(**values)):
        return Status.UNCHANGED, []
    after = workspace_update(actor, **values)
    return Status.UPDATED, [f"Changes it from {describe(before)} to {describe(after)}."]


FORMAT = format_of(Kind.WORKSPACE, record_of(FIELDS), _read)
