"""The pages that both kinds have. Each route says which `kind` it serves."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.web.edits import merged
from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, paginate, render_dialog, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from governor.runs.triggers import services
from governor.runs.triggers.forms import TriggerForm
from governor.runs.triggers.models import Trigger


@page(get=Right.READ)
def trigger_list(request: HttpRequest, actor: Actor, kind: type[Trigger]) -> HttpResponse:
    context = {"page": paginate(request, services.triggers_of(actor, kind))}
    return render_page(request, f"{kind.source}s/list.html", context)


@page(get=Right.RUN, post=Right.RUN, edits=True)
def trigger_edit(
    request: HttpRequest,
    actor: Actor,
    kind: type[Trigger],
    form_class: type[TriggerForm],
    name: str,
) -> HttpResponse:
    trigger = services.own_trigger(actor, kind, name)
    form = form_class(submitted(request), actor, trigger)
    # Saving makes the actor the author, and nobody's words may run as someone else.
    if merged(request, form, vouches=trigger.author != actor.user).is_valid():
        with errors_beside_fields(form):
            services.trigger_update(actor, kind, name, **form.cleaned_data)
            messages.success(request, f"{kind.source.label} “{trigger}” saved.")
            return redirect(trigger.page)
    return render_form(request, kind, form, trigger=trigger)


@page(post=Right.RUN)
def trigger_pause(
    request: HttpRequest, actor: Actor, kind: type[Trigger], name: str
) -> HttpResponse:
    paused = "resume" not in request.POST
    trigger = services.trigger_update(actor, kind, name, paused=paused)
    state = "paused" if paused else "resumed"
    messages.success(request, f"{kind.source.label} “{trigger}” {state}.")
    return redirect(trigger.page)


@page(get=Right.RUN, post=Right.RUN)
def trigger_delete(
    request: HttpRequest, actor: Actor, kind: type[Trigger], name: str
) -> HttpResponse:
    trigger = services.own_trigger(actor, kind, name)
    if request.method == "POST":
        services.trigger_delete(actor, kind, name)
        messages.success(request, f"{kind.source.label} “{trigger}” deleted.")
        return redirect(actor.workspace.url(f"{kind.source}s"))
    context = {"subject": trigger, "consequence": "The runs that it started stay."}
    return render_dialog(request, "components/confirm_delete.html", context)


def render_form(
    request: HttpRequest, kind: type[Trigger], form: TriggerForm, **context: Any
) -> HttpResponse:
    context |= {"form": form, "noun": kind.source.value}
    return render_dialog(request, "triggers/form.html", context, status=form_status(form))
