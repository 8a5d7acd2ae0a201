from typing import Any

from ninja import Field, Query, Router, Status

from agentsettings.web.api import Input, Page, Window
from agentsettings.workspaces.access import Right
from agentsettings.workspaces.endpoints import ApiRequest, Token
from capabilities.connections import selectors, services
from capabilities.connections.selectors import Connection
from capabilities.models import PersonalSecret
from capabilities.secrets.services import SecretSummary

router = Router(tags=["secrets"])
# A token can send a secret somewhere new only by giving its value, so it can never draw one out.
write = Token(Right.RUN)


class PersonalSecretIn(Input):
    name: str
    value: str
    servers: list[str] | None = Field(
        None,
        description="The MCP servers that may have it, as they are configured now. Without this, "
        "a secret that no server has yet goes to every enabled server that uses its "
        "name, and replacing any other allows nothing new.",
    )


@router.get("/me/secrets", response=Page[SecretSummary])
def list_personal_secrets(request: ApiRequest, window: Query[Window]) -> dict[str, Any]:
    """Your own secrets, without their values. `used_by` names the servers that may have each."""
    connections = selectors.connections_of(request.auth)
    return window.of([_summary(each, connections) for each in selectors.secrets_of(request.auth)])


@router.post("/me/secrets", response={201: SecretSummary}, auth=write)
def set_personal_secret(request: ApiRequest, body: PersonalSecretIn) -> Status[SecretSummary]:
    """Creates or replaces the value that `${{ personal.NAME }}` stands for in your runs.

    A server whose configuration changes gets it no longer. Send the value again, or review the
    change under My connections.
    """
    secret = services.personal_secret_put(request.auth, body.name, body.value, body.servers)
    return Status(201, _summary(secret, selectors.connections_of(request.auth)))


@router.delete("/me/secrets/{name}", response={204: None}, auth=write)
def delete_personal_secret(request: ApiRequest, name: str) -> Status[None]:
    services.personal_secret_delete(request.auth, name)
    return Status(204, None)


def _summary(secret: PersonalSecret, connections: list[Connection]) -> SecretSummary:
    used_by = [each.server.name for each in connections if each.may_have(secret.name)]
    return SecretSummary(secret.name, secret.updated_at, used_by)
