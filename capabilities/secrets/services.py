"""Secrets are write-only: nothing here returns, records or quotes a value."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from django.core.exceptions import ValidationError

from agentsettings.common import vault
from agentsettings.common.errors import Blocked, NotFound
from agentsettings.common.validation import is_storable, validate
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.models import Workspace
from capabilities.models import Health, McpServer, Secret
from capabilities.secrets.references import referenced_names

MAX_VALUE_LENGTH = 16_384


class SecretAction(audit.Action):
    CREATED = "secret.created", "created secret"
    REPLACED = "secret.replaced", "replaced the value of secret"
    DELETED = "secret.deleted", "deleted secret"


@dataclass(frozen=True)
class SecretSummary:
    """All that pages and the API may know of a secret."""

    name: str
    updated_at: datetime
    used_by: list[str]


def secret_named(actor: Actor, name: str) -> Secret:
    if secret := actor.workspace.secrets.filter(name=name).first():
        return secret
    raise NotFound(f"There is no secret “{name}”.")


def summaries(workspace: Workspace) -> list[SecretSummary]:
    servers = _servers_by_secret(workspace)
    return [_summary(secret, servers[secret.name]) for secret in workspace.secrets.all()]


def summary_of(secret: Secret) -> SecretSummary:
    return _summary(secret, _servers_by_secret(secret.workspace)[secret.name])


def secret_create(actor: Actor, name: str, value: str) -> Secret:
    """Refuses a name that is taken, since an overwritten value cannot be recovered."""
    with writing(actor, Right.MANAGE):
        if actor.workspace.secrets.filter(name=name.strip()).exists():
            raise ValidationError({"name": f"There is already a secret “{name.strip()}”."})
        return secret_put(actor, name, value)


def secret_put(actor: Actor, name: str, value: str) -> Secret:
    """Creates the secret, or replaces its value."""
    with writing(actor, Right.MANAGE):
        secret = Secret(workspace=actor.workspace, name=name.strip())
        if is_storable(secret.name):
            secret = actor.workspace.secrets.filter(name=secret.name).first() or secret
        action = SecretAction.REPLACED if secret.pk else SecretAction.CREATED
        secret.ciphertext = vault.encrypt(clean_value(value))
        validate(secret)
        servers = _servers_by_secret(actor.workspace)[secret.name]
        for server in servers:
            if server.is_on_host:
                actor.require_host_trust(
                    f"“{server}” uses {secret} and runs on or reaches into the server's host"
                )
        secret.save()
        # Their last health check used the old value.
        McpServer.objects.filter(pk__in=[server.pk for server in servers]).update(
            health=Health.UNKNOWN, health_detail="", checked_at=None
        )
        audit.record(actor, action, secret)
    return secret


def secret_delete(actor: Actor, name: str) -> None:
    with writing(actor, Right.MANAGE):
        secret = secret_named(actor, name)
        if blockers := secret_blockers(secret):
            raise Blocked(f"“{secret}” cannot be deleted", blockers)
        audit.record(actor, SecretAction.DELETED, secret)
        secret.delete()


def secret_blockers(secret: Secret) -> list[str]:
    servers = _servers_by_secret(secret.workspace)[secret.name]
    # A preset cannot be deleted, so switching it off has to be enough to release its secrets.
    return [f"the MCP server “{s}” uses it" for s in servers if s.enabled or not s.built_in]


def _servers_by_secret(workspace: Workspace) -> defaultdict[str, list[McpServer]]:
    """The servers that refer to each name, whether or not it has a value yet."""
    servers = defaultdict(list)
    for server in McpServer.objects.filter(workspace=workspace):
        for name in referenced_names(server.config):
            servers[name].append(server)
    return servers


def _summary(secret: Secret, servers: list[McpServer]) -> SecretSummary:
    return SecretSummary(secret.name, secret.updated_at, [server.name for server in servers])


def clean_value(pasted: str) -> str:
    """A copied token often brings a space or a newline with it, which no header can carry."""
    value = pasted.strip()
    if not value:
        raise ValidationError({"value": "Enter a value."})
    if len(value) > MAX_VALUE_LENGTH:
        raise ValidationError({"value": f"Use at most {MAX_VALUE_LENGTH:,} characters."})
    if not is_storable(value):
        raise ValidationError({"value": "Contains a NUL or a broken Unicode character."})
    return value
