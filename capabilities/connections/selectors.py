"""What a person may know of their own secrets, and of the servers that want them."""

from dataclasses import dataclass

from django.db.models import QuerySet

from agentsettings.common.errors import NotFound
from agentsettings.workspaces.access import Actor
from capabilities.mcps.personal import destination_of, steering_secrets
from capabilities.mcps.selectors import servers_of
from capabilities.models import McpServer, PersonalSecret
from capabilities.secrets.references import personal_names


@dataclass(frozen=True)
class Connection:
    """A server that needs personal secrets, as one person stands with it."""

    server: McpServer
    destination: str
    secrets: dict[str, PersonalSecret | None]
    """Each that it needs, by name. None if the person has not set it."""

    @property
    def has_hidden_settings(self) -> bool:
        return bool(steering_secrets(self.server.config))

    @property
    def missing(self) -> list[str]:
        return [name for name, secret in self.secrets.items() if secret is None]

    @property
    def was_allowed(self) -> bool:
        return any(s and self.server.name in s.destinations for s in self.secrets.values())

    @property
    def has_changed(self) -> bool:
        """Since the person allowed it."""
        agreed = (s.destinations.get(self.server.name) for s in self.secrets.values() if s)
        return any(each not in (None, self.destination) for each in agreed)

    @property
    def is_ready(self) -> bool:
        return all(map(self.may_have, self.secrets))

    def may_have(self, name: str) -> bool:
        secret = self.secrets.get(name)
        return secret is not None and secret.destinations.get(self.server.name) == self.destination


def secrets_of(actor: Actor) -> QuerySet[PersonalSecret]:
    return PersonalSecret.objects.filter(workspace=actor.workspace, person=actor.user)


def secret_named(actor: Actor, name: str) -> PersonalSecret:
    if secret := secrets_of(actor).filter(name=name).first():
        return secret
    raise NotFound(f"You have no secret “{name}”.")


def connections_of(actor: Actor) -> list[Connection]:
    own = {secret.name: secret for secret in secrets_of(actor)}
    set_at = dict(actor.workspace.secrets.values_list("name", "updated_at"))
    return [
        Connection(server, destination_of(server, set_at), {name: own.get(name) for name in names})
        for server in servers_of(actor.workspace)
        if (names := personal_names(server.config))
    ]


def connection_to(actor: Actor, server: str) -> Connection:
    for each in connections_of(actor):
        if each.server.name == server:
            return each
    raise NotFound(f"There is no MCP server “{server}” that needs a personal secret.")
