"""The advanced editor's Overlays view, and choosing an active profile."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.web.edits import merged
from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, render_dialog, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.models import Project
from agentsettings.workspaces.pages import page
from agentsettings.workspaces.services.projects import project_named
from profiles.overlays.active import active_clear, active_set
from profiles.overlays.forms import OverlayForm
from profiles.overlays.resolved import resolved_fields
from profiles.overlays.services import overlay_for, overlay_update, overlays_of
from profiles.selectors import get_profile
from profiles.views.board import board_url


@page(get=Right.READ)
def overlays(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    profile, projects = get_profile(actor, pk=profile_id), actor.workspace.projects.all()
    project = project_named(actor, name) if (name := request.GET.get("project")) else projects[0]
    fields = resolved_fields(profile, project, actor.user)
    controls = OverlayForm(overlay_for(actor, profile, None), None)
    context = {
        "view": "profile_overlays",
        "profile": profile,
        "project": project,
        "projects": projects,
        "rows": [(f.label, fields[f.name]) for f in controls if f.name in fields],
        "overlaid": overlays_of(actor, profile).filter(person=None),
        "diagnostics": profile.diagnostics.filter(project__trusted=True).select_related("project"),
    }
    return render_page(request, "overlays/overlays.html", context)


@page(get=Right.RUN, post=Right.RUN, edits=True)
def personal_edit(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    return _edit(request, actor, profile_id, None)


@page(get=Right.MANAGE, post=Right.MANAGE, edits=True)
def project_edit(request: HttpRequest, actor: Actor, profile_id: int, name: str) -> HttpResponse:
    return _edit(request, actor, profile_id, project_named(actor, name))


@page(post=Right.RUN)
def activate(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    profile = get_profile(actor, pk=profile_id)
    active_set(actor, profile)
    messages.success(request, f"Your launches now use “{profile}” when they name no profile.")
    return redirect(board_url(request, actor, profile))


@page(post=Right.RUN)
def deactivate(request: HttpRequest, actor: Actor) -> HttpResponse:
    active_clear(actor)
    messages.success(request, "Your launches use the workspace default when they name no profile.")
    return redirect(board_url(request, actor, None))


def _edit(
    request: HttpRequest, actor: Actor, profile_id: int, project: Project | None
) -> HttpResponse:
    profile = get_profile(actor, pk=profile_id)
    form = OverlayForm(overlay_for(actor, profile, project), submitted(request))
    if merged(request, form).is_valid():
        with errors_beside_fields(form):
            overlay_update(actor, profile, project, form.values())
            messages.success(request, "Overlay saved.")
            query = f"?project={project}" if project else f"?{request.GET.urlencode()}".rstrip("?")
            return redirect(actor.workspace.url("profile_overlays", profile.pk) + query)
    context = {"form": form, "project": project}
    return render_dialog(request, "overlays/form.html", context, status=form_status(form))
