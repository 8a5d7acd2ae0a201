import logging
from collections.abc import Callable, Iterable
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from agentsettings.errors import Blocked
from agentsettings.text import derive_slug, one_line
from agentsettings.validation import validate
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import (
    Actor,
    Right,
    begin_change,
    lock_deployment,
    set_role,
    writing,
)
from agentsettings.workspaces.audit import WorkspaceAction
from agentsettings.workspaces.models import Role, User, Workspace
from agentsettings.workspaces.services.projects import DEFAULT_PROJECT, project_create

logger = logging.getLogger(__name__)

# Upper layers register here to add what ships with the product. Each is safe to repeat.
provisioners: list[Callable[[Workspace], None]] = []
# And here to give the example workspace its history.
on_example: list[Callable[[Actor], None]] = []
# And here to name the work that deleting a workspace would cut off.
deletion_blockers: list[Callable[[Workspace], Iterable[str]]] = []


@transaction.atomic
def workspace_create(user: User, *, name: str, is_example: bool = False) -> Actor:
    lock_deployment()
    slug = derive_slug(
        name, fallback="workspace", taken=lambda slug: Workspace.objects.filter(slug=slug).exists()
    )
    workspace = Workspace(name=one_line(name), slug=slug, is_example=is_example)
    validate(workspace)
    workspace.save()
    set_role(user, workspace, Role.OWNER)
    owner = Actor(user, workspace, Role.OWNER)
    audit.record(owner, WorkspaceAction.WORKSPACE_CREATED, workspace)
    project_create(owner, name=DEFAULT_PROJECT)
    for provision in provisioners:
        provision(workspace)
    return owner


@transaction.atomic
def example_create(user: User) -> Actor:
    owner = workspace_create(user, name="Example (simulated)", is_example=True)
    for simulate in on_example:
        simulate(owner)
    return owner


def workspace_update(actor: Actor, **values: Any) -> Workspace:
    with writing(actor, Right.MANAGE):
        workspace = Workspace.objects.get(pk=actor.workspace.pk)
        if changed := audit.assign(workspace, values):
            validate(workspace)
            workspace.save()
            audit.record(actor, WorkspaceAction.WORKSPACE_UPDATED, workspace, changed)
    return workspace


def workspace_blockers(workspace: Workspace) -> list[str]:
    return [blocker for find in deletion_blockers for blocker in find(workspace)]


def workspace_delete(actor: Actor, *, confirmation: str) -> None:
    """The audit log goes with the workspace, so the server's log records this instead."""
    workspace = actor.workspace
    with writing(actor, Right.OWN):
        if blockers := workspace_blockers(workspace):
            raise Blocked(f"“{workspace}” cannot be deleted", blockers)
        if confirmation != workspace.slug:
            raise ValidationError({"confirmation": f"That is not “{workspace.slug}”."})
        Workspace.objects.filter(pk=workspace.pk).delete()
    logger.warning("%s deleted the workspace %s", actor.user.email, workspace.slug)


def provision_all() -> None:
    """Brings what a release ships to the workspaces that are older than it."""
    for workspace in Workspace.objects.all():
        with transaction.atomic():
            begin_change(workspace.pk)
            for provision in provisioners:
                provision(workspace)
