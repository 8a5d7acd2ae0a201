from agentsettings.workspaces.models.audit import AuditEvent
from agentsettings.workspaces.models.credentials import ApiToken, Invitation, LoginRequest, Scope
from agentsettings.workspaces.models.teams import (
    ClaimedGroup,
    ScimToken,
    ScimUser,
    Team,
    TeamMember,
)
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
    "ClaimedGroup",
    "Invitation",
    "LoginRequest",
    "Membership",
    "OpenDomain",
    "Project",
    "Removal",
    "Role",
    "ScimToken",
    "ScimUser",
    "Scope",
    "Team",
    "TeamMember",
    "User",
    "Workspace",
]
