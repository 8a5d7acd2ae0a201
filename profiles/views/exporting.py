import io
import zipfile

from django.http import HttpRequest, HttpResponse
from django.utils.http import content_disposition_header

from agentsettings.web.rendering import render_dialog
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from profiles.formats.exporting import LABELS, NATIVE, export
from profiles.selectors import get_profile

PREVIEWED = 50


@page(get=Right.MANAGE)
def dialog(request: HttpRequest, actor: Actor) -> HttpResponse:
    """Says what the chosen format leaves out, or with `download`, sends the zip."""
    slug, chosen = request.GET.get("profile"), request.GET.get("format", NATIVE)
    profile = get_profile(actor, slug=slug) if slug else None
    if "download" in request.GET:
        files = export(actor, chosen, profile).files
        return _zip(files, f"{slug or actor.workspace.slug}-{chosen}.zip")
    has_more = not profile and actor.workspace.profiles.filter(built_in=False)[PREVIEWED:].exists()
    context = {
        "profile": profile,
        "formats": LABELS,
        "chosen": chosen,
        "exported": export(actor, chosen, profile, most=PREVIEWED),
        "only_previewed": PREVIEWED if has_more else None,
    }
    return render_dialog(request, "profiles/export.html", context)


def _zip(files: dict[str, bytes], name: str) -> HttpResponse:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(files):
            archive.writestr(path, files[path])
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(content.getvalue(), content_type="application/zip", headers=headers)
