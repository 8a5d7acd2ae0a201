"""A run's files and screenshots."""

from typing import Any

import ninja
from ninja import Router, Schema
from pydantic import Base64Bytes, Field

from agentsettings.web.api import Input
from agentsettings.workspaces.endpoints import ApiRequest
from governor.runs.api.runs import ExecutorRequest, executor
from governor.runs.checks.visual import screenshot_store
from governor.runs.files import file_for, own_files
from governor.runs.models import Moment
from governor.runs.selectors import executed_run, get_run

router = Router(tags=["runs"])


class RunFileOut(Schema):
    id: int
    root: str
    name: str
    size: int


class RunFileContentOut(RunFileOut):
    content: str


class ScreenshotIn(Input):
    moment: Moment
    route: str
    viewport: str
    image: Base64Bytes | None = None
    problem: str = Field("", max_length=500, description="Why there is no image.")


@router.get("/runs/{int:run_id}/files", response=list[RunFileOut])
def list_run_files(request: ApiRequest, run_id: int) -> Any:
    """The text files that the agent kept on the server, without their content."""
    return own_files(get_run(request.auth, run_id)).defer("content")


@router.get("/run-files/{int:file_id}", response=RunFileContentOut)
def read_run_file(request: ApiRequest, file_id: int) -> Any:
    return file_for(request.auth, file_id)


@router.post("/runs/{int:run_id}/screenshots", response={204: None}, auth=executor)
def add_screenshot(request: ExecutorRequest, run_id: int, body: ScreenshotIn) -> ninja.Status[None]:
    """Stores a picture for visual verify. It is for whoever executes the run."""
    screenshot_store(executed_run(request.auth, run_id), **dict(body))
    return ninja.Status(204, None)
