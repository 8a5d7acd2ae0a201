"""The pages for the model catalog and for prompt presets."""

from django import forms
from django.contrib import messages
from django.forms import model_to_dict
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.web.edits import merged
from agentsettings.web.forms import ProseField, errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, render_dialog, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from profiles.catalog import Catalog
from profiles.models import CatalogEntry, PromptPreset
from profiles.services.library import (
    get_model,
    get_preset,
    model_add,
    model_update,
    preset_delete,
    preset_put,
)

MODEL_FIELDS = forms.fields_for_model(CatalogEntry)
PRESET_FIELDS = forms.fields_for_model(PromptPreset)
PRESET_DIALOG = "profiles/preset_form.html"


class ModelChangesForm(forms.Form):
    label = MODEL_FIELDS["label"]
    input_price = MODEL_FIELDS["input_price"]
    cached_input_price = MODEL_FIELDS["cached_input_price"]
    output_price = MODEL_FIELDS["output_price"]
    retired = MODEL_FIELDS["retired"]


class NewModelForm(ModelChangesForm):
    agent = MODEL_FIELDS["agent"]
    model_id = MODEL_FIELDS["model_id"]
    retired = None

    field_order = ["agent", "model_id"]


@page(get=Right.READ)
def model_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    catalog = Catalog(actor.workspace)
    rows = [(entry, catalog.price(entry.agent, entry.model_id)) for entry in catalog.entries()]
    return render_page(request, "profiles/models.html", {"rows": rows})


@page(get=Right.MANAGE, post=Right.MANAGE)
def model_new(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = NewModelForm(submitted(request))
    if form.is_valid():
        with errors_beside_fields(form):
            messages.success(request, f"Added {model_add(actor, **form.cleaned_data)}.")
            return redirect(actor.workspace.url("models"))
    template = "profiles/model_form.html"
    return render_dialog(request, template, {"form": form}, status=form_status(form))


@page(get=Right.MANAGE, post=Right.MANAGE, edits=True)
def model_edit(request: HttpRequest, actor: Actor, agent: str, model_id: str) -> HttpResponse:
    entry = get_model(actor, agent, model_id)
    form = ModelChangesForm(submitted(request), initial=model_to_dict(entry))
    if merged(request, form).is_valid():
        with errors_beside_fields(form):
            entry = model_update(actor, agent, model_id, **form.cleaned_data)
            messages.success(request, f"Saved {entry}.")
            return redirect(actor.workspace.url("models"))
    context = {"form": form, "entry": entry}
    return render_dialog(request, "profiles/model_form.html", context, status=form_status(form))


class PresetTextForm(forms.Form):
    text = ProseField(rows=12)
    keeps_cli_prompt = PRESET_FIELDS["keeps_cli_prompt"]


class NewPresetForm(PresetTextForm):
    name = PRESET_FIELDS["name"]

    field_order = ["name"]


@page(get=Right.READ)
def preset_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    return render_page(request, "profiles/presets.html", {"presets": actor.workspace.presets.all()})


@page(get=Right.MANAGE, post=Right.MANAGE)
def preset_new(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = NewPresetForm(submitted(request), initial={"keeps_cli_prompt": True})
    if form.is_valid():
        with errors_beside_fields(form):
            preset = preset_put(actor, **form.cleaned_data, replace=False)
            messages.success(request, f"Added “{preset}”.")
            return redirect(actor.workspace.url("prompt_presets"))
    return render_dialog(request, PRESET_DIALOG, {"form": form}, status=form_status(form))


@page(get=Right.MANAGE, post=Right.MANAGE, edits=True)
def preset_edit(request: HttpRequest, actor: Actor, preset_id: int) -> HttpResponse:
    preset = get_preset(actor, preset_id)
    form = PresetTextForm(submitted(request), initial=forms.model_to_dict(preset))
    if merged(request, form).is_valid():
        with errors_beside_fields(form):
            preset_put(actor, preset.name, **form.cleaned_data)
            messages.success(request, f"Saved “{preset}”.")
            return redirect(actor.workspace.url("prompt_presets"))
    context = {"form": form, "preset": preset}
    return render_dialog(request, PRESET_DIALOG, context, status=form_status(form))


@page(post=Right.MANAGE)
def preset_remove(request: HttpRequest, actor: Actor, preset_id: int) -> HttpResponse:
    preset_delete(actor, preset_id)
    messages.success(request, "Preset deleted.")
    return redirect(actor.workspace.url("prompt_presets"))
