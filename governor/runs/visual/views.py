from django.http import HttpRequest, HttpResponse

from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from governor.runs.visual.screenshots import picture_for


@page(get=Right.READ)
def screenshot(request: HttpRequest, actor: Actor, screenshot_id: int) -> HttpResponse:
    return HttpResponse(picture_for(actor, screenshot_id), content_type="image/jpeg")
