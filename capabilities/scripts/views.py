from django import forms
from django.contrib import messages
from django.forms import model_to_dict
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.common.text import SLUG_LENGTH
from agentsettings.web.edits import merged
from agentsettings.web.forms import ProseField, errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, paginate, render_dialog, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from capabilities.models.script import DEFAULT_TIMEOUT_SECONDS, MAX_TIMEOUT_SECONDS, SCRIPT_TIERS
from capabilities.scripts import services


class ScriptForm(forms.Form):
    name = forms.CharField(
        max_length=SLUG_LENGTH, help_text="What agents and script allowlists call it."
    )
    description = forms.CharField(
        required=False, help_text="Agents read this. Say what it does and which arguments it takes."
    )
    body = ProseField(
        label="Script",
        widget=forms.Textarea({"rows": 8, "class": "code", "spellcheck": "false"}),
        help_text="Runs with /bin/sh unless a #! line says otherwise. "
        "Its arguments arrive as JSON on standard input.",
    )
    tier = forms.ChoiceField(
        choices=SCRIPT_TIERS,
        help_text="Every deploy call waits for an admin and the deploy secret.",
    )
    timeout_seconds = forms.IntegerField(
        label="Timeout, in seconds",
        initial=DEFAULT_TIMEOUT_SECONDS,
        min_value=1,
        max_value=MAX_TIMEOUT_SECONDS,
    )
    destructive = forms.BooleanField(
        required=False, help_text="Its calls follow the autonomy setting for destructive actions."
    )


@page(get=Right.READ)
def script_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    context = {
        "page": paginate(request, actor.workspace.scripts.all()),
        "may_write": actor.can_manage and actor.user.has_host_trust,
    }
    return render_page(request, "scripts/tab.html", context)


@page(get=Right.MANAGE, post=Right.MANAGE)
def script_new(request: HttpRequest, actor: Actor) -> HttpResponse:
    services.require_trust(actor)
    form = ScriptForm(submitted(request))
    if form.is_valid():
        with errors_beside_fields(form):
            script = services.script_create(actor, **form.cleaned_data)
            messages.success(request, f"Script “{script}” created.")
            return redirect(actor.workspace.url("scripts"))
    return render_dialog(request, "scripts/form.html", {"form": form}, status=form_status(form))


@page(get=Right.MANAGE, post=Right.MANAGE, edits=True)
def script_edit(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    script = services.script_named(actor, name)
    services.require_trust(actor)
    form = ScriptForm(submitted(request), initial=model_to_dict(script))
    del form.fields["name"]
    if merged(request, form).is_valid():
        with errors_beside_fields(form):
            services.script_update(actor, name, **form.cleaned_data)
            messages.success(request, f"Script “{script}” saved.")
            return redirect(actor.workspace.url("scripts"))
    context = {"form": form, "script": script}
    return render_dialog(request, "scripts/form.html", context, status=form_status(form))


@page(get=Right.MANAGE, post=Right.MANAGE)
def script_delete(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    script = services.script_named(actor, name)
    if request.method == "POST":
        services.script_delete(actor, name)
        messages.success(request, f"Script “{script}” deleted.")
        return redirect(actor.workspace.url("scripts"))
    context = {"subject": script, "consequence": "Runs lose it from their next call."}
    return render_dialog(request, "components/confirm_delete.html", context)
