from agentsettings.workspaces.models.audit import AuditEvent
from agentsettings.workspaces.models.chain import AuditChain, AuditSeal, AuditStream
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
    "AuditChain",
    "AuditEvent",
    "AuditSeal",
    "AuditStream",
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
