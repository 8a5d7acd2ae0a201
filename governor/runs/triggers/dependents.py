"""What triggers mean for deleting a profile or a project, and for removing a member."""

from functools import partial
from typing import Any

from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import User
from agentsettings.workspaces.services import members, projects
from governor.runs.triggers.models import Trigger
from governor.runs.triggers.services import save_changes, triggers_of
from profiles.services import lifecycle


def register(kind: type[Trigger]) -> None:
    lifecycle.deletion_blockers.append(lambda profile: _named(kind, profile=profile))
    projects.deletion_blockers.append(lambda project: _named(kind, project=project))
    members.standing_work.append(
        lambda actor, user: _named(kind, workspace=actor.workspace, author=user)
    )
    members.on_take_over.append(partial(_take_over, kind))
    members.on_removal.append(partial(_pause, kind))


def _named(kind: type[Trigger], **where: Any) -> list[str]:
    return [f"{kind.source} “{trigger}”" for trigger in kind.objects.filter(**where)]


def _take_over(kind: type[Trigger], actor: Actor, author: User) -> None:
    for trigger in triggers_of(actor, kind).filter(author=author):
        save_changes(actor, trigger, audit.assign(trigger, {"author": actor.user}))


def _pause(kind: type[Trigger], actor: Actor, author: User) -> None:
    for trigger in triggers_of(actor, kind).filter(author=author):
        save_changes(actor, trigger, audit.assign(trigger, {"paused": True}))
