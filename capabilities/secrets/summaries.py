"""All that pages and the API may know of a secret."""

from dataclasses import dataclass
from datetime import datetime

from agentsettings.workspaces.models import Workspace
from capabilities.models import McpServer, Secret
from capabilities.secrets.services import users_by_secret


@dataclass(frozen=True)
class SecretSummary:
    name: str
    updated_at: datetime
    used_by: list[str]


def summaries(workspace: Workspace) -> list[SecretSummary]:
    users = users_by_secret(workspace)
    return [_summary(secret, users[secret.name]) for secret in workspace.secrets.all()]


def summary_of(secret: Secret) -> SecretSummary:
    return _summary(secret, users_by_secret(secret.workspace)[secret.name])


def _summary(secret: Secret, users: list[McpServer]) -> SecretSummary:
    return SecretSummary(secret.name, secret.updated_at, [server.name for server in users])
