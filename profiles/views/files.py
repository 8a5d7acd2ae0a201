"""The Import and Export dialogs. The formats load on first use, as they do for the API."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agentsettings.common.validation import parse_json, require_schema
from agentsettings.web.rendering import render_dialog, render_page, zip_download
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from profiles.formats.reading import Status
from profiles.formats.sources import SourceFile
from profiles.selectors import get_profile

PREVIEWED = 50


@page(get=Right.MANAGE, post=Right.MANAGE)
def upload(request: HttpRequest, actor: Actor) -> HttpResponse:
    """The browser sends the files twice, to preview and to import, so the server keeps none."""
    from profiles.formats.importing import import_files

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
    from profiles.formats.importing import progress_of

    return render(request, "profiles/import_progress.html", {"progress": progress_of(actor)})


@page(get=Right.MANAGE)
def dialog(request: HttpRequest, actor: Actor) -> HttpResponse:
    """Says what the chosen format leaves out, or with `download`, sends the zip."""
    from profiles.formats.exporting import LABELS, NATIVE, export

    slug, chosen = request.GET.get("profile"), request.GET.get("format", NATIVE)
    profile = get_profile(actor, slug=slug) if slug else None
    if "download" in request.GET:
        files = export(actor, chosen, profile).files
        return zip_download(files, filename=f"{slug or actor.workspace.slug}-{chosen}.zip")
    has_more = not profile and actor.workspace.profiles.filter(built_in=False)[PREVIEWED:].exists()
    context = {
        "profile": profile,
        "formats": LABELS,
        "chosen": chosen,
        "exported": export(actor, chosen, profile, most=PREVIEWED),
        "only_previewed": PREVIEWED if has_more else None,
    }
    return render_dialog(request, "profiles/export.html", context)


def _uploaded(request: HttpRequest) -> list[SourceFile]:
    """An upload's own name loses its folders, so import.js sends the paths too."""
    files = request.FILES.getlist("files")
    paths = [file.name or "" for file in files]
    if sent := request.POST.get("paths"):
        paths, count = parse_json(sent), len(files)
        one_each = {"items": {"type": "string"}, "minItems": count, "maxItems": count}
        require_schema(paths, {"type": "array", **one_each})
    return [SourceFile(path, file.read()) for path, file in zip(paths, files, strict=True)]
