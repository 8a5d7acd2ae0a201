"""The Import and Export dialogs. The formats load on first use, as they do for the API."""

from collections import Counter, defaultdict

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agentsettings.web.rendering import render_dialog, render_page, zip_download
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from profiles.formats.reading import Item, Status
from profiles.formats.sources import SourceFile
from profiles.selectors import get_profile

PREVIEWED = 50


@page(get=Right.MANAGE, post=Right.MANAGE)
def upload(request: HttpRequest, actor: Actor) -> HttpResponse:
    """The browser sends the files twice, to preview and to import, so the server keeps none."""
    from profiles.formats.importing import import_files
    from profiles.formats.unpacking import FOR_THE_PAGE

    is_preview = "confirm" not in request.POST
    keep_callable = "keep_callable" in request.POST
    files = [SourceFile(file.name or "", file.read()) for file in request.FILES.getlist("files")]
    items = import_files(actor, files, dry_run=is_preview, keep_callable=keep_callable)
    skipped = defaultdict(list)
    for item in items:
        if item.status is Status.SKIPPED:
            skipped[item.notes[0]].append(item)
    others = [item for item in items if item.status is not Status.SKIPPED]
    context = {
        "items": sorted(others, key=_urgency),
        "skipped": list(skipped.items()),
        "totals": Counter(item.status for item in items).most_common(),
        "lossy": sum(bool(item.losses) for item in items),
        "choosing": FOR_THE_PAGE,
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


def _urgency(item: Item) -> tuple[bool, ...]:
    return item.status is not Status.FAILED, not item.gains_digest, not item.losses
