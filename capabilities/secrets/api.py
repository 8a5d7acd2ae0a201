from typing import Any

from ninja import Query, Router, Status

from agentsettings.web.api import Input, Page, Window
from agentsettings.workspaces.access import Right
from agentsettings.workspaces.endpoints import ApiRequest, Token
from capabilities.secrets import services
from capabilities.secrets.services import SecretSummary, summaries, summary_of

router = Router(tags=["secrets"])
manage = Token(Right.MANAGE)


class SecretValue(Input):
    value: str


class SecretIn(SecretValue):
    name: str


@router.get("/secrets", response=Page[SecretSummary])
def list_secrets(request: ApiRequest, window: Query[Window]) -> dict[str, Any]:
    return window.of(summaries(request.auth.workspace))


@router.post("/secrets", response={201: SecretSummary}, auth=manage)
def create_secret(request: ApiRequest, body: SecretIn) -> Status[SecretSummary]:
    return Status(201, summary_of(services.secret_create(request.auth, body.name, body.value)))


@router.get("/secrets/{name}", response=SecretSummary)
def get_secret(request: ApiRequest, name: str) -> SecretSummary:
    return summary_of(services.secret_named(request.auth, name))


@router.patch("/secrets/{name}", response=SecretSummary, auth=manage)
def replace_secret(request: ApiRequest, name: str, body: SecretValue) -> SecretSummary:
    secret = services.secret_named(request.auth, name)
    return summary_of(services.secret_put(request.auth, secret.name, body.value))


@router.delete("/secrets/{name}", response={204: None}, auth=manage)
def delete_secret(request: ApiRequest, name: str) -> Status[None]:
    services.secret_delete(request.auth, name)
    return Status(204, None)
