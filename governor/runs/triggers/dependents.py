"""What triggers mean for deleting a profile or a project, and for removing a member."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.services import holdings, projects
from agentsettings.workspaces.services.holdings import Change, Holding
from governor.runs.triggers.models import Trigger
from governor.runs.triggers.services import save_changes, triggers_of
from profiles.services import lifecycle


def register(kind: type[Trigger]) -> None:
    lifecycle.deletion_blockers.append(lambda profile: _named(kind, profile=profile))
    projects.deletion_blockers.append(lambda project: _named(kind, project=project))
    holdings.finders.append(partial(_held, kind))


def _named(kind: type[Trigger], **where: Any) -> list[str]:
    return [f"{kind.source} “{trigger}”" for trigger in kind.objects.filter(**where)]


def _held(kind: type[Trigger], change: Change) -> Iterator[Holding]:
    actor = change.actor
    for trigger in triggers_of(actor, kind).filter(author=change.person):
        yield Holding(
            f"The {kind.source} “{trigger}” is paused.",
            partial(_save, actor, trigger, paused=True),
            take_over=partial(_save, actor, trigger, author=actor.user),
        )


def _save(actor: Actor, trigger: Trigger, **values: Any) -> None:
    trigger.refresh_from_db()  # Ending its secret may have changed it since it was listed.
    save_changes(actor, trigger, audit.assign(trigger, values))
