from typing import Any

from ninja import Field, Query, Router, Status

from agentsettings.web.api import Input, Page, Window
from agentsettings.workspaces.access import Right
from agentsettings.workspaces.endpoints import ApiRequest, Token
from capabilities.secrets import services
from capabilities.secrets.services import SecretSummary, summaries, summary_of

router = Router(tags=["secrets"])
manage = Token(Right.MANAGE)


class SecretValue(Input):
    value: str = Field(description="White space around it is dropped. No reply ever holds it.")


class SecretIn(SecretValue):
    name: str = Field(
        description="Letters, digits and underscores, not starting with a digit. Case matters."
    )


@router.get("/secrets", response=Page[SecretSummary])
def list_secrets(request: ApiRequest, window: Query[Window]) -> dict[str, Any]:
    return window.of(summaries(request.auth.workspace))


@router.post("/secrets", response={201: SecretSummary}, auth=manage)
def create_secret(request: ApiRequest, body: SecretIn) -> Status[SecretSummary]:
    """Stores the value that `${{ secrets.NAME }}` stands for in an MCP server's configuration."""
    return Status(201, summary_of(services.secret_create(request.auth, body.name, body.value)))


@router.get("/secrets/{name}", response=SecretSummary)
def get_secret(request: ApiRequest, name: str) -> SecretSummary:
    return summary_of(services.secret_named(request.auth, name))


@router.patch("/secrets/{name}", response=SecretSummary, auth=manage)
def replace_secret(request: ApiRequest, name: str, body: SecretValue) -> SecretSummary:
    """Needs host trust if a server that has a command or a private address uses the secret."""
    secret = services.secret_named(request.auth, name)
    return summary_of(services.secret_put(request.auth, secret.name, body.value))


@router.delete("/secrets/{name}", response={204: None}, auth=manage)
def delete_secret(request: ApiRequest, name: str) -> Status[None]:
    """Refused while a server refers to it, unless that server is a disabled preset."""
    services.secret_delete(request.auth, name)
    return Status(204, None)
