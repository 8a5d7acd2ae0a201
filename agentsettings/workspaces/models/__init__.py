from agentsettings.workspaces.models.audit import AuditEvent
from agentsettings.workspaces.models.chain import AuditChain, AuditSeal, AuditStream
from agentsettings.workspaces.models.credentials import (
    ApiToken,
    Invitation,
    LoginRequest,
    Scope,
    ServiceToken,
)
from agentsettings.workspaces.models.sign_in import FactorSecret, RefreshToken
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
    SignIn,
    Workspace,
)

__all__ = [
    "ApiToken",
    "AuditChain",
    "AuditEvent",
    "AuditSeal",
    "AuditStream",
    "ClaimedGroup",
    "FactorSecret",
    "Invitation",
    "LoginRequest",
    "Membership",
    "OpenDomain",
    "Project",
    "RefreshToken",
    "Removal",
    "Role",
    "ScimToken",
    "ScimUser",
    "Scope",
    "ServiceToken",
    "SignIn",
    "Team",
    "TeamMember",
    "User",
    "Workspace",
]
