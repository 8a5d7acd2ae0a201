from typing import Any

from agentsettings.text import SLUG_LENGTH
from agentsettings.workspaces.access import Right
from agentsettings.workspaces.services.projects import project_create
from capabilities.tools import Tier
from governor.gateway.builtins.registry import builtin, text
from governor.gateway.sessions import Session


@builtin("project.list", Tier.READ)
def list_projects(session: Session) -> dict[str, Any]:
    """List the workspace's projects."""
    return {"projects": list(session.run.workspace.projects.values("name", "description"))}


@builtin(
    "project.create",
    Tier.SCAFFOLD,
    {
        "name": text("Lower-case letters, digits, hyphens and underscores.", SLUG_LENGTH),
        "description": text("Its purpose, in one line.", 200),
    },
    required=["name"],
)
def create_project(session: Session, name: str, description: str = "") -> dict[str, Any]:
    """Create a project in the workspace."""
    project = project_create(session.actor, name=name, description=description, right=Right.RUN)
    return {"name": project.name, "description": project.description}
