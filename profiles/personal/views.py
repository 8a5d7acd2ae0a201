"""Make my own, and the page of one of My profiles."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.cache import never_cache

from agentsettings.common.errors import NotFound
from agentsettings.web.edits import merged
from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, render_dialog, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page, taking_turn
from agentsettings.workspaces.services.workspaces import project_named
from profiles.access.runnable import obstacle_to
from profiles.forms.avatars import drawn
from profiles.models import PersonalProfile
from profiles.personal import services
from profiles.personal.forms import PersonalProfileForm
from profiles.personal.resolving import resolved_for
from profiles.selectors import get_personal_profile, get_profile
from profiles.services.active import active_set

TEMPLATE = "personal/editor.html"
LABELS = {
    "model": "Model",
    "reasoning_effort": "Reasoning effort",
    "theme": "Theme",
    "prompt": "Prompt",
    "instructions": "Extra instructions",
    "capability_allowlist": "Tools",
    "native_tools": "The CLI's tools",
    "visible_skills": "Skills",
}


@page(get=Right.RUN, post=Right.RUN)
def new(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    shared = get_profile(actor, pk=profile_id)
    if request.method == "GET":  # Says no before the form is filled in, not after.
        services.require_can_make(actor, shared)
    draft = PersonalProfile(based_on=shared, name=f"My {shared}"[:100], color=shared.color)
    form = PersonalProfileForm(draft, submitted(request), drawn(request, "image"))
    if form.is_valid():
        with errors_beside_fields(form):
            made = services.personal_profile_create(
                actor, shared, form.values(), png=form.cleaned_data["image"]
            )
            messages.success(request, f"Made “{made}”.")
            return redirect(actor.workspace.url("personal_profile", made.pk))
    context = {"form": form, "personal": draft}
    return render_page(request, TEMPLATE, context, status=form_status(form))


@page(get=Right.RUN, post=Right.RUN)
def edit(request: HttpRequest, actor: Actor, personal_id: int) -> HttpResponse:
    files, projects = drawn(request, "image"), actor.workspace.projects.all()
    project = project_named(actor, name) if (name := request.GET.get("project")) else projects[0]
    with taking_turn(request, actor):
        personal = get_personal_profile(actor, pk=personal_id)
        form = PersonalProfileForm(personal, submitted(request), files)
        if merged(request, form).is_valid():
            with errors_beside_fields(form):
                png, removes = form.cleaned_data["image"], form.cleaned_data.get("remove_image")
                services.personal_profile_update(
                    actor, personal, form.values(), png=png, remove_image=bool(removes)
                )
                messages.success(request, "Saved.")
                return redirect(request.get_full_path())
    resolved = resolved_for(personal, project)
    context = {
        "form": form,
        "personal": personal,
        "obstacle": obstacle_to(personal.based_on, actor.user),
        "project": project,
        "projects": projects,
        "rows": [(label, resolved[name]) for name, label in LABELS.items()],
    }
    return render_page(request, TEMPLATE, context, status=form_status(form))


@page(get=Right.RUN, post=Right.RUN)
def delete(request: HttpRequest, actor: Actor, personal_id: int) -> HttpResponse:
    personal = get_personal_profile(actor, pk=personal_id)
    if request.method == "POST":
        services.personal_profile_delete(actor, personal)
        messages.success(request, f"Deleted “{personal}”.")
        return redirect(actor.workspace.url("profiles"))
    consequence = "Its unfinished runs stop, and none of its runs can be followed up."
    context = {"subject": personal, "consequence": consequence}
    return render_dialog(request, "components/confirm_delete.html", context)


@page(post=Right.RUN)
def activate(request: HttpRequest, actor: Actor, personal_id: int) -> HttpResponse:
    personal = get_personal_profile(actor, pk=personal_id)
    active_set(actor, personal)
    messages.success(request, f"Your launches now use “{personal}” when they name no profile.")
    return redirect(actor.workspace.url("profiles"))


@never_cache
@page(get=Right.READ)
def avatar(request: HttpRequest, actor: Actor, personal_id: int) -> HttpResponse:
    if png := get_personal_profile(actor, pk=personal_id).png:
        return HttpResponse(bytes(png), content_type="image/png")
    raise NotFound("This profile has no image.")
