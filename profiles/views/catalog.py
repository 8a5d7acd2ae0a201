from django.contrib import messages
from django.forms import model_to_dict
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.web.edits import merged
from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, render_dialog, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from profiles.catalog import Catalog
from profiles.forms.catalog import ModelChangesForm, NewModelForm
from profiles.services.catalog import get_model, model_add, model_update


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
