from django.http import HttpRequest, HttpResponse
from django.utils.http import content_disposition_header

from agentsettings.web.rendering import render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from governor.runs.checks.visual import picture_for
from governor.runs.files import file_for


@page(get=Right.READ)
def show(request: HttpRequest, actor: Actor, file_id: int) -> HttpResponse:
    return render_page(request, "runs/file.html", {"file": file_for(actor, file_id)})


@page(get=Right.READ)
def download(request: HttpRequest, actor: Actor, file_id: int) -> HttpResponse:
    """Always as plain text, whatever the agent named it."""
    file = file_for(actor, file_id)
    disposition = content_disposition_header(True, file.name.rpartition("/")[2])
    return HttpResponse(
        file.content,
        content_type="text/plain; charset=utf-8",
        headers={"Content-Disposition": disposition},
    )


@page(get=Right.READ)
def screenshot(request: HttpRequest, actor: Actor, screenshot_id: int) -> HttpResponse:
    return HttpResponse(picture_for(actor, screenshot_id), content_type="image/jpeg")
