from datetime import datetime
from typing import Any
from uuid import UUID

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema, Status

from agentsettings.api import ApiRequest, Page, Token, Window
from agentsettings.errors import Conflict
from agentsettings.web.rendering import absolute_url
from agentsettings.workspaces.access import Right
from governor.runs.automations.deliveries import receive
from governor.runs.automations.models import Automation
from governor.runs.automations.services import automation_create, automation_replace_secret
from governor.runs.triggers import services
from governor.runs.triggers.api_schemas import TriggerChange, TriggerIn, TriggerOut
from governor.runs.triggers.models import Result

router = Router(tags=["automations"])
launch = Token(Right.RUN)


class AutomationOut(TriggerOut):
    url: str
    unverified_at: datetime | None = Field(
        description="When a request was last turned away for its signature or headers."
    )
    unverified_reason: str

    @staticmethod
    def resolve_url(automation: Automation, context: dict[str, Any]) -> str:
        return absolute_url(context["request"], automation.hook_path)


class SecretOut(Schema):
    automation: AutomationOut
    secret: str


class Receipt(Schema):
    run_id: int | None
    duplicate: bool


@router.get("/automations", response=Page[AutomationOut])
def list_automations(request: ApiRequest, window: Query[Window]) -> dict[str, Any]:
    return window.of(services.triggers_of(request.auth, Automation))


@router.post("/automations", response={201: SecretOut}, auth=launch)
def create_automation(request: ApiRequest, body: TriggerIn) -> Status[dict[str, Any]]:
    automation, secret = automation_create(request.auth, **body.model_dump(mode="json"))
    return Status(201, {"automation": automation, "secret": secret})


@router.get("/automations/{name}", response=AutomationOut)
def read_automation(request: ApiRequest, name: str) -> Automation:
    return services.trigger_named(request.auth, Automation, name)


@router.patch("/automations/{name}", response=AutomationOut, auth=launch)
def update_automation(request: ApiRequest, name: str, body: TriggerChange) -> Automation:
    values = body.model_dump(mode="json", exclude_unset=True)
    return services.trigger_update(request.auth, Automation, name, **values)


@router.delete("/automations/{name}", response={204: None}, auth=launch)
def delete_automation(request: ApiRequest, name: str) -> Status[None]:
    services.trigger_delete(request.auth, Automation, name)
    return Status(204, None)


@router.post("/automations/{name}/secret", response=SecretOut, auth=launch)
def replace_automation_secret(request: ApiRequest, name: str) -> dict[str, Any]:
    automation, secret = automation_replace_secret(request.auth, name)
    return {"automation": automation, "secret": secret}


@router.post("/hooks/{uuid:hook}", response={200: Receipt, 201: Receipt}, auth=None)
def deliver(request: HttpRequest, hook: UUID) -> Status[dict[str, Any]]:
    """The signature stands in for a token."""
    delivery, is_duplicate = receive(hook, request)
    if delivery.result == Result.REFUSED:
        raise Conflict(delivery.reason)
    status = 201 if delivery.run_id and not is_duplicate else 200
    return Status(status, {"run_id": delivery.run_id, "duplicate": is_duplicate})
