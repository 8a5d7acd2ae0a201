from agentsettings.workspaces.models.audit import AuditEvent
from agentsettings.workspaces.models.credentials import ApiToken, Invitation, LoginRequest, Scope
from agentsettings.workspaces.models.user import User
from agentsettings.workspaces.models.workspace import (
    Membership,
    OpenDomain,
    Project,
    Removal,
    Role,
    Workspace,
)

__all__ = [
    "ApiToken",
    "AuditEvent",
    "Invitation",
    "LoginRequest",
    "Membership",
    "OpenDomain",
    "Project",
    "Removal",
    "Role",
    "Scope",
    "User",
    "Workspace",
]
