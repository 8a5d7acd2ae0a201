"""Schedules and automations."""

from datetime import datetime
from typing import Any
from uuid import UUID

from django.http import HttpRequest
from ninja import Query, Router, Schema, Status
from pydantic import Field, StrictBool

from agentsettings.common.errors import Conflict
from agentsettings.web.api import Input, Page, Window
from agentsettings.web.rendering import absolute_url
from agentsettings.workspaces.access import Right
from agentsettings.workspaces.endpoints import ApiRequest, Token
from capabilities.agents import Agent
from governor.runs.api.schemas import RunOut
from governor.runs.models import Run
from governor.triggers import services
from governor.triggers.automations import automation_create, automation_replace_secret, receive
from governor.triggers.models import Automation, Result, Schedule, Trigger
from governor.triggers.schedules import schedule_run_now

schedules_router = Router(tags=["schedules"])
automations_router = Router(tags=["automations"])
launch = Token(Right.RUN)


class TriggerChange(Input):
    """What is left out stays as it is. A null profile means the project's or the default."""

    project: str = ""
    profile: str | None = None
    agent: Agent | None = None
    workflow: str | None = Field(
        None, description="Starts this, with the prompt as its task. It takes no profile or agent."
    )
    prompt: str = ""
    paused: StrictBool = False


class TriggerIn(TriggerChange):
    name: str
    project: str
    prompt: str


class TriggerOut(Schema):
    name: str
    author: str | None = Field(
        None,
        alias="author.email",
        description="Null for one that came from a file, until someone resumes it.",
    )
    project: str = Field(alias="project.name")
    profile: str | None = Field(None, alias="profile.slug")
    agent: str | None
    workflow: str | None = Field(None, alias="workflow.name")
    prompt: str | None = Field(description="Null, except for its author and admins.")
    paused: bool

    @staticmethod
    def resolve_prompt(trigger: Trigger, context: dict[str, Any]) -> str | None:
        return trigger.prompt if trigger.is_open_to(context["request"].auth) else None


class ScheduleIn(TriggerIn):
    cron: str = Field(description="Minute, hour, day of month, month and day of week.")
    timezone: str = Field(
        "UTC",
        description="Such as Europe/Berlin. A time that the clocks skip fires as soon as they "
        "have changed, and one that they repeat fires once.",
    )


class ScheduleChange(TriggerChange):
    cron: str = ""
    timezone: str = ""


class ScheduleOut(TriggerOut):
    cron: str
    timezone: str
    in_words: str
    next_firing_at: datetime | None


@schedules_router.get("/schedules", response=Page[ScheduleOut])
def list_schedules(request: ApiRequest, window: Query[Window]) -> dict[str, Any]:
    return window.of(services.triggers_of(request.auth, Schedule))


@schedules_router.post("/schedules", response={201: ScheduleOut}, auth=launch)
def create_schedule(request: ApiRequest, body: ScheduleIn) -> Status[Schedule]:
    """Its runs act for you. Whoever edits or resumes it later becomes its author."""
    values = body.model_dump(mode="json")
    return Status(201, services.trigger_create(request.auth, Schedule, **values))


@schedules_router.get("/schedules/{name}", response=ScheduleOut)
def read_schedule(request: ApiRequest, name: str) -> Schedule:
    return services.trigger_named(request.auth, Schedule, name)


@schedules_router.patch("/schedules/{name}", response=ScheduleOut, auth=launch)
def update_schedule(request: ApiRequest, name: str, body: ScheduleChange) -> Schedule:
    """It is for its author and admins. Any change but pausing makes you the author."""
    values = body.model_dump(mode="json", exclude_unset=True)
    return services.trigger_update(request.auth, Schedule, name, **values)


@schedules_router.delete("/schedules/{name}", response={204: None}, auth=launch)
def delete_schedule(request: ApiRequest, name: str) -> Status[None]:
    services.trigger_delete(request.auth, Schedule, name)
    return Status(204, None)


@schedules_router.post("/schedules/{name}/run", response={201: RunOut}, auth=launch)
def run_schedule(request: ApiRequest, name: str) -> Status[Run]:
    """Queues a run now, even if it is paused. Refused while its last run is unfinished."""
    return Status(201, schedule_run_now(request.auth, name))


class AutomationIn(TriggerIn):
    prompt: str = Field("", description="Required, unless it only counts pull requests.")
    counts_only: StrictBool = Field(False, description="Count pull requests, and start no run.")


class AutomationOut(TriggerOut):
    counts_only: bool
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


@automations_router.get("/automations", response=Page[AutomationOut])
def list_automations(request: ApiRequest, window: Query[Window]) -> dict[str, Any]:
    return window.of(services.triggers_of(request.auth, Automation))


@automations_router.post("/automations", response={201: SecretOut}, auth=launch)
def create_automation(request: ApiRequest, body: AutomationIn) -> Status[dict[str, Any]]:
    """Its runs act for you. The reply has its signing secret, which is never shown again."""
    automation, secret = automation_create(request.auth, **body.model_dump(mode="json"))
    return Status(201, {"automation": automation, "secret": secret})


@automations_router.get("/automations/{name}", response=AutomationOut)
def read_automation(request: ApiRequest, name: str) -> Automation:
    return services.trigger_named(request.auth, Automation, name)


@automations_router.patch("/automations/{name}", response=AutomationOut, auth=launch)
def update_automation(request: ApiRequest, name: str, body: TriggerChange) -> Automation:
    """It is for its author and admins. Any change but pausing makes you the author."""
    values = body.model_dump(mode="json", exclude_unset=True)
    return services.trigger_update(request.auth, Automation, name, **values)


@automations_router.delete("/automations/{name}", response={204: None}, auth=launch)
def delete_automation(request: ApiRequest, name: str) -> Status[None]:
    services.trigger_delete(request.auth, Automation, name)
    return Status(204, None)


@automations_router.post("/automations/{name}/secret", response=SecretOut, auth=launch)
def replace_automation_secret(request: ApiRequest, name: str) -> dict[str, Any]:
    """The old secret stops working at once, and you become the author."""
    automation, secret = automation_replace_secret(request.auth, name)
    return {"automation": automation, "secret": secret}


@automations_router.post("/hooks/{uuid:hook}", response={200: Receipt, 201: Receipt}, auth=None)
def deliver(request: HttpRequest, hook: UUID) -> Status[dict[str, Any]]:
    """Takes a webhook. The signature stands in for a token.

    `X-Hub-Signature-256` is `sha256=` and the body's HMAC in hex, and `X-GitHub-Delivery` is an id.
    The id is not signed, so a delivery is a duplicate if either its id or its body has been seen.

    The reply is 201 if a run was queued, and 200 for a ping, a duplicate or an automation that only
    counts. It is 403 for a wrong signature, 404 for an unknown address, and 422 for a missing or
    malformed header. A 409 means that it is paused or the launch was refused, and the delivery may
    be sent again.
    """
    delivery, is_duplicate = receive(hook, request)
    if delivery.result == Result.REFUSED:
        raise Conflict(delivery.reason)
    status = 201 if delivery.run_id and not is_duplicate else 200
    return Status(status, {"run_id": delivery.run_id, "duplicate": is_duplicate})
