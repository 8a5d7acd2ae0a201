from django.contrib import messages
from django.forms import model_to_dict
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.web.edits import merged
from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, paginate, render_dialog, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.forms import ProjectForm
from agentsettings.workspaces.pages import page
from agentsettings.workspaces.services import projects


@page(get=Right.READ)
def project_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    context = {"page": paginate(request, actor.workspace.projects.all())}
    return render_page(request, "workspaces/projects.html", context)


@page(get=Right.MANAGE, post=Right.MANAGE)
def project_new(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = ProjectForm(submitted(request), inherited=actor.workspace.autonomy_level)
    if form.is_valid():
        with errors_beside_fields(form):
            project = projects.project_create(actor, **form.cleaned_data)
            messages.success(request, f"Project “{project}” created.")
            return redirect(actor.workspace.url("projects"))
    template = "workspaces/project_form.html"
    return render_dialog(request, template, {"form": form}, status=form_status(form))


@page(get=Right.MANAGE, post=Right.MANAGE, edits=True)
def project_edit(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    project = projects.project_named(actor, name)
    form = ProjectForm(
        submitted(request), initial=model_to_dict(project), inherited=actor.workspace.autonomy_level
    )
    del form.fields["name"]
    if merged(request, form, by_key=True).is_valid():
        with errors_beside_fields(form):
            projects.project_update(actor, name, **form.cleaned_data)
            messages.success(request, f"Project “{project}” saved.")
            return redirect(actor.workspace.url("projects"))
    context = {"form": form, "project": project}
    return render_dialog(request, "workspaces/project_form.html", context, status=form_status(form))


@page(get=Right.MANAGE, post=Right.MANAGE)
def project_delete(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    project = projects.project_named(actor, name)
    if request.method == "POST":
        projects.project_delete(actor, name)
        messages.success(request, f"Project “{project}” deleted.")
        return redirect(actor.workspace.url("projects"))
    context = {"subject": project, "blockers": projects.project_blockers(project)}
    return render_dialog(request, "components/confirm_delete.html", context)
