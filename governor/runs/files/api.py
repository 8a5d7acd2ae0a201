from typing import Any

from ninja import Router, Schema

from agentsettings.api import ApiRequest
from governor.runs.files.selectors import file_for, own_files
from governor.runs.selectors import get_run

router = Router(tags=["runs"])


class RunFileOut(Schema):
    id: int
    root: str
    name: str
    size: int


class RunFileContentOut(RunFileOut):
    content: str


@router.get("/runs/{int:run_id}/files", response=list[RunFileOut])
def list_run_files(request: ApiRequest, run_id: int) -> Any:
    return own_files(get_run(request.auth, run_id)).defer("content")


@router.get("/run-files/{int:file_id}", response=RunFileContentOut)
def read_run_file(request: ApiRequest, file_id: int) -> Any:
    return file_for(request.auth, file_id)
