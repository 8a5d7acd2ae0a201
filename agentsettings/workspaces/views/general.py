"""The General and Projects pages, and the pause."""

from django.conf import settings
from django.contrib import messages
from django.forms import model_to_dict
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.http import HttpResponseClientRedirect

from agentsettings.common.errors import NotFound
from agentsettings.web.edits import merged
from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, is_htmx, paginate, render_dialog, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.forms import (
    DeleteWorkspaceForm,
    DeploySecretForm,
    PauseForm,
    ProjectForm,
    WorkspaceForm,
)
from agentsettings.workspaces.models import RefreshToken, SignIn
from agentsettings.workspaces.pages import page
from agentsettings.workspaces.services import pausing, sign_in, workspaces


@page(get=Right.READ)
def workspace_home(request: HttpRequest, actor: Actor) -> HttpResponse:
    return redirect(actor.workspace.url("overview"))


@page(get=Right.READ, post=Right.MANAGE, edits=True)
def general(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = WorkspaceForm(submitted(request), initial=model_to_dict(actor.workspace))
    if merged(request, form, by_key=True).is_valid():
        with errors_beside_fields(form):
            workspaces.workspace_update(actor, **form.cleaned_data)
            messages.success(request, "Workspace saved.")
            return redirect(request.path)
    return render_page(request, "workspaces/general.html", {"form": form}, status=form_status(form))


@page(get=Right.MANAGE, post=Right.MANAGE)
def pause(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = PauseForm(submitted(request))
    if form.is_valid():
        with errors_beside_fields(form):
            pausing.workspace_pause(actor, **form.cleaned_data)
            messages.success(request, "Every agent is paused.")
            return _back_to_the_page(request, actor)
    return render_dialog(request, "workspaces/pause.html", {"form": form}, status=form_status(form))


@page(get=Right.MANAGE, post=Right.MANAGE, edits=True)
def unpause(request: HttpRequest, actor: Actor) -> HttpResponse:
    """Lifts only the pause that the dialog showed, since a later one may be for something worse."""
    workspace = actor.workspace
    current = f"{workspace.paused_at} {workspace.pause_reason}"
    is_stale = bool(workspace.paused_at) and request.POST.get("seen", current) != current
    if request.method == "POST" and not is_stale:
        pausing.workspace_unpause(actor)
        messages.success(request, "The pause is lifted.")
        return _back_to_the_page(request, actor)
    context = {"seen": current, "is_stale": is_stale}
    return render_dialog(
        request, "workspaces/unpause.html", context, status=409 if is_stale else 200
    )


@page(get=Right.OWN, post=Right.OWN)
def sign_in_require(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    if name not in SignIn.values:
        raise NotFound("There is no such requirement.")
    requirement = SignIn(name)
    if request.method == "POST":
        sign_in.sign_in_require(actor, requirement)
        messages.success(request, f"Members now sign in with {requirement.label.lower()}.")
        return redirect(actor.workspace.url("general"))
    context = {
        "requirement": requirement,
        "obstacle": sign_in.why_not_require(actor, requirement),
        "barred": sign_in.barred_under(actor.workspace, requirement),
        "is_renewed": RefreshToken.objects.filter(user=actor.user).exists(),
        "hours": settings.OIDC_CONFIRMED_HOURS,
    }
    return render_dialog(request, "workspaces/sign_in_require.html", context)


@page(get=Right.OWN, post=Right.OWN)
def workspace_delete(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = DeleteWorkspaceForm(submitted(request), actor=actor)
    if form.is_valid():
        with errors_beside_fields(form):
            workspaces.workspace_delete(actor, **form.cleaned_data)
            messages.success(request, f"Deleted “{actor.workspace}”.")
            # A full load, because where home leads may be a page outside any workspace.
            return HttpResponseClientRedirect("/") if is_htmx(request) else redirect("home")
    context = {
        "form": form,
        "subject": actor.workspace,
        "blockers": workspaces.workspace_blockers(actor.workspace),
        "consequence": "It is deleted for everyone. People keep their accounts.",
    }
    return render_dialog(request, "workspaces/delete.html", context, status=form_status(form))


@page(get=Right.OWN, post=Right.OWN)
def deploy_secret_set(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = DeploySecretForm(submitted(request))
    if form.is_valid():
        with errors_beside_fields(form):
            workspaces.deploy_secret_set(actor, form.cleaned_data["secret"])
            messages.success(request, "Deploy secret saved.")
            return redirect(actor.workspace.url("general"))
    template = "workspaces/deploy_secret_set.html"
    return render_dialog(request, template, {"form": form}, status=form_status(form))


@page(get=Right.OWN, post=Right.OWN)
def deploy_secret_clear(request: HttpRequest, actor: Actor) -> HttpResponse:
    if request.method == "POST":
        workspaces.deploy_secret_clear(actor)
        messages.success(request, "Deploy secret cleared.")
        return redirect(actor.workspace.url("general"))
    return render_dialog(request, "workspaces/deploy_secret_clear.html", {})


@page(get=Right.READ)
def project_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    context = {"page": paginate(request, actor.workspace.projects.select_related("profile"))}
    return render_page(request, "workspaces/projects.html", context)


@page(get=Right.MANAGE, post=Right.MANAGE)
def project_new(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = ProjectForm(submitted(request), workspace=actor.workspace)
    if form.is_valid():
        with errors_beside_fields(form):
            project = workspaces.project_create(actor, **form.cleaned_data)
            messages.success(request, f"Project “{project}” created.")
            return redirect(actor.workspace.url("projects"))
    template = "workspaces/project_form.html"
    return render_dialog(request, template, {"form": form}, status=form_status(form))


@page(get=Right.MANAGE, post=Right.MANAGE, edits=True)
def project_edit(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    project = workspaces.project_named(actor, name)
    saved = model_to_dict(project) | {"profile": project.profile and project.profile.slug}
    form = ProjectForm(submitted(request), initial=saved, workspace=actor.workspace)
    del form.fields["name"]
    if merged(request, form, by_key=True).is_valid():
        with errors_beside_fields(form):
            workspaces.project_update(actor, name, **form.cleaned_data)
            messages.success(request, f"Project “{project}” saved.")
            return redirect(actor.workspace.url("projects"))
    context = {"form": form, "project": project}
    return render_dialog(request, "workspaces/project_form.html", context, status=form_status(form))


@page(get=Right.MANAGE, post=Right.MANAGE)
def project_delete(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    project = workspaces.project_named(actor, name)
    if request.method == "POST":
        workspaces.project_delete(actor, name)
        messages.success(request, f"Project “{project}” deleted.")
        return redirect(actor.workspace.url("projects"))
    context = {"subject": project, "blockers": workspaces.project_blockers(project)}
    return render_dialog(request, "components/confirm_delete.html", context)


def _back_to_the_page(request: HttpRequest, actor: Actor) -> HttpResponse:
    """The one that the dialog was opened over."""
    address = request.headers.get("HX-Current-URL", "")
    is_ours = url_has_allowed_host_and_scheme(address, request.get_host())
    return HttpResponseRedirect(address if is_ours else actor.workspace.url("rules"))
