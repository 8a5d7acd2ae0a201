import ninja
from ninja import Router
from pydantic import Base64Bytes, Field

from agentsettings.api import Input
from governor.runs.api import executor
from governor.runs.queue.authentication import ExecutorRequest
from governor.runs.selectors import executed_run
from governor.runs.visual.models import Moment
from governor.runs.visual.screenshots import screenshot_store

router = Router(tags=["runs"])


class ScreenshotIn(Input):
    moment: Moment
    route: str
    viewport: str
    image: Base64Bytes | None = None
    problem: str = Field("", max_length=500, description="Why there is no image.")


@router.post("/runs/{int:run_id}/screenshots", response={204: None}, auth=executor)
def add_screenshot(request: ExecutorRequest, run_id: int, body: ScreenshotIn) -> ninja.Status[None]:
    screenshot_store(executed_run(request.auth, run_id), **dict(body))
    return ninja.Status(204, None)
