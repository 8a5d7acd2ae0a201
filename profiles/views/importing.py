from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agentsettings.validation import parse_json, require_schema
from agentsettings.web.rendering import render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from profiles.formats.importing import import_files
from profiles.formats.progress import progress_of
from profiles.formats.report import Status
from profiles.formats.sources import SourceFile


@page(get=Right.MANAGE, post=Right.MANAGE)
def upload(request: HttpRequest, actor: Actor) -> HttpResponse:
    """The browser sends the files twice, to preview and to import, so the server keeps none."""
    is_preview = "confirm" not in request.POST
    keep_callable = "keep_callable" in request.POST
    items = import_files(actor, _uploaded(request), dry_run=is_preview, keep_callable=keep_callable)
    skipped = [item for item in items if item.status is Status.SKIPPED]
    others = [item for item in items if item.status is not Status.SKIPPED]
    context = {
        "items": sorted(others, key=lambda i: (i.status is not Status.FAILED, not i.gains_digest)),
        "skipped": skipped,
        "is_preview": is_preview,
        "changes": sum(item.status.writes for item in items),
        "failures": sum(item.status is Status.FAILED for item in items),
        "accepted_gains": " ".join(item.gains_digest for item in items if item.gains_digest),
        "most_files": settings.DATA_UPLOAD_MAX_NUMBER_FILES,
        "most_bytes": settings.UPLOAD_MAX_SIZE,
    }
    return render_page(request, "profiles/import.html", context, partials=["import-report"])


@page(get=Right.MANAGE)
def progress(request: HttpRequest, actor: Actor) -> HttpResponse:
    return render(request, "profiles/import_progress.html", {"progress": progress_of(actor)})


def _uploaded(request: HttpRequest) -> list[SourceFile]:
    """An upload's own name loses its folders, so import.js sends the paths too."""
    files = request.FILES.getlist("files")
    paths = [file.name or "" for file in files]
    if sent := request.POST.get("paths"):
        paths, count = parse_json(sent), len(files)
        one_each = {"items": {"type": "string"}, "minItems": count, "maxItems": count}
        require_schema(paths, {"type": "array", **one_each})
    return [SourceFile(path, file.read()) for path, file in zip(paths, files, strict=True)]
