from datetime import datetime
from typing import Any

from ninja import Query, Router, Status

from agentsettings.api import ApiRequest, Page, Token, Window
from agentsettings.workspaces.access import Right
from governor.runs.api_schemas import RunOut
from governor.runs.models import Run
from governor.runs.schedules.models import Schedule
from governor.runs.schedules.services import schedule_run_now
from governor.runs.triggers import services
from governor.runs.triggers.api_schemas import TriggerChange, TriggerIn, TriggerOut

router = Router(tags=["schedules"])
launch = Token(Right.RUN)


class ScheduleIn(TriggerIn):
    cron: str
    timezone: str = "UTC"


class ScheduleChange(TriggerChange):
    cron: str = ""
    timezone: str = ""


class ScheduleOut(TriggerOut):
    cron: str
    timezone: str
    in_words: str
    next_firing_at: datetime | None


@router.get("/schedules", response=Page[ScheduleOut])
def list_schedules(request: ApiRequest, window: Query[Window]) -> dict[str, Any]:
    return window.of(services.triggers_of(request.auth, Schedule))


@router.post("/schedules", response={201: ScheduleOut}, auth=launch)
def create_schedule(request: ApiRequest, body: ScheduleIn) -> Status[Schedule]:
    values = body.model_dump(mode="json")
    return Status(201, services.trigger_create(request.auth, Schedule, **values))


@router.get("/schedules/{name}", response=ScheduleOut)
def read_schedule(request: ApiRequest, name: str) -> Schedule:
    return services.trigger_named(request.auth, Schedule, name)


@router.patch("/schedules/{name}", response=ScheduleOut, auth=launch)
def update_schedule(request: ApiRequest, name: str, body: ScheduleChange) -> Schedule:
    values = body.model_dump(mode="json", exclude_unset=True)
    return services.trigger_update(request.auth, Schedule, name, **values)


@router.delete("/schedules/{name}", response={204: None}, auth=launch)
def delete_schedule(request: ApiRequest, name: str) -> Status[None]:
    services.trigger_delete(request.auth, Schedule, name)
    return Status(204, None)


@router.post("/schedules/{name}/run", response={201: RunOut}, auth=launch)
def run_schedule(request: ApiRequest, name: str) -> Status[Run]:
    return Status(201, schedule_run_now(request.auth, name))
