from datetime import datetime
from typing import Any

from ninja import Field, Query, Router, Schema, Status
from pydantic import StrictBool

from agentsettings.web.api import Input, Page, Window
from agentsettings.workspaces.access import Right
from agentsettings.workspaces.endpoints import ApiRequest, Token
from agentsettings.workspaces.services.workspaces import project_named
from governor.runs.api.schemas import RunOut
from governor.runs.models import BacklogItem, Readiness, Run
from governor.triggers import backlog

router = Router(tags=["backlog"])
launch = Token(Right.RUN)


class ItemChanges(Input):
    title: str = ""
    body: str = ""
    readiness: Readiness = Field(
        Readiness.READY,
        description="A profile's `readiness_guard` blocks the run of an item that needs info.",
    )
    done: StrictBool = False


class ItemIn(ItemChanges):
    project: str
    title: str


class ItemOut(Schema):
    id: int
    project: str = Field(alias="project.name")
    title: str
    body: str
    readiness: Readiness
    done: bool
    created_at: datetime


class ItemQuery(Window):
    project: str | None = None
    done: bool | None = None


class Dispatch(Input):
    profile: str | None = None
    workflow: str | None = Field(
        None, description="Starts this, with the item as its task. The reply is its first run."
    )


@router.get("/backlog", response=Page[ItemOut])
def list_items(request: ApiRequest, query: Query[ItemQuery]) -> dict[str, Any]:
    items = backlog.backlog_of(request.auth)
    if query.project:
        items = items.filter(project=project_named(request.auth, query.project))
    if query.done is not None:
        items = items.filter(done=query.done)
    return query.of(items)


@router.post("/backlog", response={201: ItemOut}, auth=launch)
def create_item(request: ApiRequest, body: ItemIn) -> Status[BacklogItem]:
    return Status(201, backlog.item_create(request.auth, **body.model_dump(mode="json")))


@router.get("/backlog/{int:item_id}", response=ItemOut)
def read_item(request: ApiRequest, item_id: int) -> BacklogItem:
    return backlog.get_item(request.auth, item_id)


@router.patch("/backlog/{int:item_id}", response=ItemOut, auth=launch)
def update_item(request: ApiRequest, item_id: int, body: ItemChanges) -> BacklogItem:
    changes = body.model_dump(mode="json", exclude_unset=True)
    return backlog.item_update(request.auth, item_id, **changes)


@router.delete("/backlog/{int:item_id}", response={204: None}, auth=launch)
def delete_item(request: ApiRequest, item_id: int) -> Status[None]:
    backlog.item_delete(request.auth, item_id)
    return Status(204, None)


@router.post("/backlog/{int:item_id}/dispatch", response={201: RunOut}, auth=launch)
def dispatch_item(request: ApiRequest, item_id: int, body: Dispatch) -> Status[Run]:
    """Queues a run whose prompt is the item's title and body.

    It is a 409 if the item is done, or has an unfinished run. A run that succeeds does not mark its
    item done, because its work may still need merging.
    """
    return Status(201, backlog.item_dispatch(request.auth, item_id, body.profile, body.workflow))
