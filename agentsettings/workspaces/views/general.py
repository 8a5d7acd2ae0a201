from django.contrib import messages
from django.forms import model_to_dict
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.forms import WorkspaceForm
from agentsettings.workspaces.pages import page
from agentsettings.workspaces.services.workspaces import workspace_update


@page(get=Right.READ)
def workspace_home(request: HttpRequest, actor: Actor) -> HttpResponse:
    return redirect(actor.workspace.url("profiles"))


@page(get=Right.READ, post=Right.MANAGE)
def general(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = WorkspaceForm(submitted(request), initial=model_to_dict(actor.workspace))
    if form.is_valid():
        with errors_beside_fields(form):
            workspace_update(actor, **form.cleaned_data)
            messages.success(request, "Workspace saved.")
            return redirect(request.path)
    return render_page(request, "workspaces/general.html", {"form": form}, status=form_status(form))
