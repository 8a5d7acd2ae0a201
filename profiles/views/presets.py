from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.web.edits import merged
from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, render_dialog, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from profiles.forms.presets import NewPresetForm, PresetTextForm
from profiles.services.presets import get_preset, preset_delete, preset_put

FORM = "profiles/preset_form.html"


@page(get=Right.READ)
def preset_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    return render_page(request, "profiles/presets.html", {"presets": actor.workspace.presets.all()})


@page(get=Right.MANAGE, post=Right.MANAGE)
def preset_new(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = NewPresetForm(submitted(request))
    if form.is_valid():
        with errors_beside_fields(form):
            preset = preset_put(actor, **form.cleaned_data, replace=False)
            messages.success(request, f"Added “{preset}”.")
            return redirect(actor.workspace.url("prompt_presets"))
    return render_dialog(request, FORM, {"form": form}, status=form_status(form))


@page(get=Right.MANAGE, post=Right.MANAGE, edits=True)
def preset_edit(request: HttpRequest, actor: Actor, preset_id: int) -> HttpResponse:
    preset = get_preset(actor, preset_id)
    form = PresetTextForm(submitted(request), initial={"text": preset.text})
    if merged(request, form).is_valid():
        with errors_beside_fields(form):
            preset_put(actor, preset.name, form.cleaned_data["text"])
            messages.success(request, f"Saved “{preset}”.")
            return redirect(actor.workspace.url("prompt_presets"))
    return render_dialog(request, FORM, {"form": form, "preset": preset}, status=form_status(form))


@page(post=Right.MANAGE)
def delete(request: HttpRequest, actor: Actor, preset_id: int) -> HttpResponse:
    preset_delete(actor, preset_id)
    messages.success(request, "Preset deleted.")
    return redirect(actor.workspace.url("prompt_presets"))
