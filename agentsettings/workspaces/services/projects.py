from collections.abc import Callable, Iterable
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.errors import Blocked, NotFound
from agentsettings.validation import validate
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.audit import WorkspaceAction
from agentsettings.workspaces.models import Project

DEFAULT_PROJECT = "default"

# Upper layers register here to name what still needs a project.
deletion_blockers: list[Callable[[Project], Iterable[str]]] = []


def project_named(actor: Actor, name: str) -> Project:
    if project := actor.workspace.projects.filter(name=name.lower()).first():
        return project
    raise NotFound(f"There is no project “{name}”.")


def project_create(
    actor: Actor, *, name: str, right: Right = Right.MANAGE, **values: Any
) -> Project:
    """The gateway lowers `right`, because there a profile's scaffold grant is the authority."""
    with writing(actor, right):
        project = Project(workspace=actor.workspace, name=name.strip().lower(), **values)
        if actor.workspace.projects.filter(name=project.name).exists():
            raise ValidationError({"name": f"There is already a project “{project.name}”."})
        validate(project)
        project.save()
        audit.record(actor, WorkspaceAction.PROJECT_CREATED, project)
    return project


def project_update(actor: Actor, name: str, **values: Any) -> Project:
    with writing(actor, Right.MANAGE):
        project = project_named(actor, name)
        if changed := audit.assign(project, values):
            validate(project)
            project.save()
            audit.record(actor, WorkspaceAction.PROJECT_UPDATED, project, changed)
    return project


def project_blockers(project: Project) -> list[str]:
    blockers = [blocker for find in deletion_blockers for blocker in find(project)]
    if project.workspace.projects.count() == 1:
        blockers.append("it is the workspace's only project")
    return blockers


def project_delete(actor: Actor, name: str) -> None:
    with writing(actor, Right.MANAGE):
        project = project_named(actor, name)
        if blockers := project_blockers(project):
            raise Blocked(f"“{project}” cannot be deleted", blockers)
        audit.record(actor, WorkspaceAction.PROJECT_DELETED, project)
        project.delete()
