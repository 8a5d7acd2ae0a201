from django.http import HttpRequest, HttpResponse

from agentsettings.web.rendering import render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from profiles.formats.importing import import_files
from profiles.formats.sources import SourceFile


@page(get=Right.MANAGE, post=Right.MANAGE)
def upload(request: HttpRequest, actor: Actor) -> HttpResponse:
    """The browser sends the files twice, to preview and to import, so the server keeps none."""
    files = [SourceFile(file.name or "", file.read()) for file in request.FILES.getlist("files")]
    is_preview = "confirm" not in request.POST
    items = import_files(actor, files, dry_run=is_preview)
    context = {
        "items": items,
        "is_preview": is_preview,
        "changes": sum(item.status.writes for item in items),
    }
    return render_page(request, "profiles/import.html", context, partials=["import-report"])
