from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agentsettings.web.rendering import render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from profiles.formats.importing import import_files
from profiles.formats.progress import progress_of
from profiles.formats.sources import SourceFile


@page(get=Right.MANAGE, post=Right.MANAGE)
def upload(request: HttpRequest, actor: Actor) -> HttpResponse:
    """The browser sends the files twice, to preview and to import, so the server keeps none."""
    files = [SourceFile(file.name or "", file.read()) for file in request.FILES.getlist("files")]
    is_preview = "confirm" not in request.POST
    keep_callable = "keep_callable" in request.POST
    items = import_files(actor, files, dry_run=is_preview, keep_callable=keep_callable)
    context = {
        "items": items,
        "is_preview": is_preview,
        "changes": sum(item.status.writes for item in items),
    }
    return render_page(request, "profiles/import.html", context, partials=["import-report"])


@page(get=Right.MANAGE)
def progress(request: HttpRequest, actor: Actor) -> HttpResponse:
    return render(request, "profiles/import_progress.html", {"progress": progress_of(actor)})
