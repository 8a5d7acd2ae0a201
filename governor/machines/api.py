from datetime import datetime
from typing import Any

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema, Status
from ninja.security import HttpBearer
from pydantic import ConfigDict

from agentsettings.web.api import Page, Window
from agentsettings.workspaces.access import Right, find_actor
from agentsettings.workspaces.endpoints import ApiRequest, Token
from governor.machines import services
from governor.machines.messages import Facts
from governor.runs.machines import machine_for
from governor.runs.models import Machine

router = Router(tags=["machines"])


class MachineRequest(HttpRequest):
    auth: Machine


class MachineBearer(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Machine | None:
        return machine_for(token)


class MachineIn(Facts):
    model_config = ConfigDict(extra="forbid")

    key: str = Field("", max_length=100, description="Stays the same. If empty, it is the name.")


class MachineOut(Schema):
    id: int
    name: str
    user: str = Field(alias="user.email")
    workspace: str = Field(alias="workspace.slug")
    system: str
    version: str
    clients: dict[str, str]
    created_at: datetime
    last_seen_at: datetime | None


class Connected(Schema):
    id: int
    credential: str
    user: str
    workspace: str


@router.post("/machines", response={201: Connected}, auth=Token(Right.RUN))
def connect_machine(request: ApiRequest, body: MachineIn) -> Status[Connected]:
    """Connecting the same machine again replaces its credential.

    That credential opens only `/machines/current` and `/check-in`, which is outside `/api/v1`. It
    lapses after 90 days without a check-in.
    """
    actor, facts = request.auth, body.model_dump(exclude={"key"})
    machine, credential = services.machine_connect(actor, key=body.key or body.name, **facts)
    whose = {"user": actor.user.email, "workspace": actor.workspace.slug}
    return Status(201, Connected(id=machine.pk, credential=credential, **whose))


@router.get("/machines", response=Page[MachineOut])
def list_machines(request: ApiRequest, window: Query[Window]) -> dict[str, Any]:
    """A member sees their own, and admins see all."""
    return window.of(services.visible_machines(request.auth))


@router.get("/machines/current", response=MachineOut, auth=MachineBearer())
def read_own_machine(request: MachineRequest) -> Machine:
    """Needs a machine's credential."""
    return request.auth


@router.delete("/machines/current", response={204: None}, auth=MachineBearer())
def disconnect_machine(request: MachineRequest) -> Status[None]:
    """Needs a machine's credential."""
    machine = request.auth
    if actor := find_actor(machine.user, machine.workspace.slug):  # Even one who is barred.
        services.machine_disconnect(actor, machine)
    return Status(204, None)


@router.delete("/machines/{int:machine_id}", response={204: None}, auth=Token(Right.RUN))
def revoke_machine(request: ApiRequest, machine_id: int) -> Status[None]:
    """Ends its credential and cancels its sessions. It is for its person and admins."""
    services.machine_revoke(request.auth, machine_id)
    return Status(204, None)
