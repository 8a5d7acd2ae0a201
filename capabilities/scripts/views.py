from django.contrib import messages
from django.forms import model_to_dict
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.web.edits import merged
from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, paginate, render_dialog, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from capabilities.scripts import services
from capabilities.scripts.forms import ScriptForm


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
