"""The advanced editor's Overlays view, and choosing an active profile."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect

from agentsettings.web.edits import merged
from agentsettings.web.forms import ProseField, WordsField, errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, render_dialog, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.models import Project
from agentsettings.workspaces.pages import page
from agentsettings.workspaces.services.workspaces import project_named
from profiles.access.overlays import TOOL_LIMITS
from profiles.catalog import Catalog
from profiles.choices import Effort, ModelPolicy, NativeTool, Theme
from profiles.models import Overlay, Profile
from profiles.overlays.rules import FIELDS, resolved_fields
from profiles.overlays.services import overlay_for, overlay_update, overlays_of
from profiles.selectors import get_profile
from profiles.services.active import active_clear, active_set
from profiles.views.board import board_url

INHERIT = ("", "Inherit")


def offer_models(field: forms.Field, profile: Profile, saved: str | None) -> None:
    models: dict[str, str] = {}
    if profile.model_policy == ModelPolicy.FIXED:
        field.help_text = f"The profile is fixed to {profile.fixed_model}."
    else:
        current = Catalog(profile.workspace).current(profile.default_agent)
        models = {entry.model_id: entry.label for entry in current}
    if saved:
        models.setdefault(saved, saved)
    field.choices = [INHERIT, *models.items()]  # type: ignore[attr-defined]


class OverlayForm(forms.Form):
    model = forms.ChoiceField(required=False, help_text="A task's own model overrides it.")
    reasoning_effort = forms.ChoiceField(choices=[INHERIT, *Effort.choices], required=False)
    theme = forms.ChoiceField(choices=[INHERIT, *Theme.choices], required=False)
    instructions = ProseField(
        label="Extra instructions", rows=3, required=False, help_text="Added to the prompt."
    )
    narrows_capability_allowlist = forms.BooleanField(label="Narrow the tools", required=False)
    capability_allowlist = WordsField(
        label="Tools",
        required=False,
        help_text="Tool names or tiers. Runs keep those that the profile grants too. "
        "Narrowed and empty is baseline only.",
    )
    narrows_native_tools = forms.BooleanField(label="Narrow the CLI's tools", required=False)
    native_tools = forms.MultipleChoiceField(
        label="The CLI's tools",
        choices=NativeTool.choices,
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )

    def __init__(self, overlay: Overlay, data: QueryDict | None) -> None:
        switches = {f"narrows_{name}": name in overlay.values for name in TOOL_LIMITS}
        super().__init__(data, initial=overlay.values | switches)
        offer_models(self.fields["model"], overlay.profile, overlay.values.get("model"))

    def clean(self) -> None:
        for name in TOOL_LIMITS:
            if self.cleaned_data.get(name) and not self.cleaned_data[f"narrows_{name}"]:
                self.add_error(name, f"Tick “{self[f'narrows_{name}'].label}”, or empty this.")

    def values(self) -> dict[str, Any]:
        given = self.cleaned_data
        return {
            name: given[name] if given.get(f"narrows_{name}", True) else None for name in FIELDS
        }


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
