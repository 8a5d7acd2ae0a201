from collections.abc import Callable
from typing import Any

from django.db import transaction

from agentsettings.text import derive_slug, one_line
from agentsettings.validation import validate
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, begin_change, set_role, writing
from agentsettings.workspaces.audit import WorkspaceAction
from agentsettings.workspaces.models import Role, User, Workspace
from agentsettings.workspaces.services.projects import DEFAULT_PROJECT, project_create

# Upper layers register here to add what ships with the product. Each is safe to repeat.
provisioners: list[Callable[[Workspace], None]] = []
# And here to give the example workspace its history.
on_example: list[Callable[[Actor], None]] = []


@transaction.atomic
def workspace_create(user: User, *, name: str, is_example: bool = False) -> Actor:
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


def provision_all() -> None:
    """Brings what a release ships to the workspaces that are older than it."""
    for workspace in Workspace.objects.all():
        with transaction.atomic():
            begin_change(workspace.pk)
            for provision in provisioners:
                provision(workspace)
