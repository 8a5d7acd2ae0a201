from datetime import datetime
from typing import Any, Literal

from ninja import Field, Query, Router, Schema, Status
from pydantic import StrictBool, StrictInt

from agentsettings.web.api import Input, Page, Window
from agentsettings.workspaces.access import Right
from agentsettings.workspaces.endpoints import ApiRequest, Token
from capabilities.models.script import DEFAULT_TIMEOUT_SECONDS, Script
from capabilities.scripts import services

router = Router(tags=["scripts"])
manage = Token(Right.MANAGE)


class ScriptChanges(Input):
    description: str = ""
    body: str = ""
    tier: Literal["ops", "deploy"] = Field(
        "ops", description="Calls to it are granted, budgeted and approved in this tier."
    )
    destructive: StrictBool = Field(
        False, description="Calls to it follow the autonomy level's destructive column."
    )
    timeout_seconds: StrictInt = Field(
        DEFAULT_TIMEOUT_SECONDS,
        description="At most 900. Then it is killed, with whatever it started.",
    )


class ScriptIn(ScriptChanges):
    name: str
    body: str = Field(
        description="Its source, which every member can read. Its #! line or /bin/sh runs it, "
        "with its arguments as JSON on standard input."
    )


class ScriptOut(Schema):
    name: str
    description: str
    body: str
    tier: str
    destructive: bool
    timeout_seconds: int
    updated_at: datetime


@router.get("/scripts", response=Page[ScriptOut])
def list_scripts(request: ApiRequest, window: Query[Window]) -> dict[str, Any]:
    return window.of(request.auth.workspace.scripts.all())


@router.post("/scripts", response={201: ScriptOut}, auth=manage)
def create_script(request: ApiRequest, body: ScriptIn) -> Status[Script]:
    """Needs host trust, since the script runs on the server."""
    return Status(201, services.script_create(request.auth, **body.model_dump()))


@router.get("/scripts/{name}", response=ScriptOut)
def read_script(request: ApiRequest, name: str) -> Script:
    return services.script_named(request.auth, name)


@router.patch("/scripts/{name}", response=ScriptOut, auth=manage)
def update_script(request: ApiRequest, name: str, body: ScriptChanges) -> Script:
    """Needs host trust. An approval of a call to the old script does not cover the new one."""
    return services.script_update(request.auth, name, **body.model_dump(exclude_unset=True))


@router.delete("/scripts/{name}", response={204: None}, auth=manage)
def delete_script(request: ApiRequest, name: str) -> Status[None]:
    services.script_delete(request.auth, name)
    return Status(204, None)
