"""My connections: every server that needs something of the person."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.debug import sensitive_post_parameters

from agentsettings.web.forms import ProseField, errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, render_dialog, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from capabilities.connections import selectors, services
from capabilities.connections.selectors import Connection
from capabilities.mcps.oauth.grants import sign_ins_of
from capabilities.secrets.views import ValueForm


class ValuesForm(forms.Form):
    def __init__(self, data: Any, *, connection: Connection) -> None:
        super().__init__(data)
        for name, secret in connection.secrets.items():
            self.fields[f"value_{name}"] = ProseField(
                label=name,
                required=secret is None,
                widget=ValueForm.base_fields["value"].widget,
                help_text="Leave it empty to use the value that you have set."
                if secret
                else "It is stored encrypted, and never shown again.",
            )


@page(get=Right.READ)
def connection_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    connections = [
        each
        for each in selectors.connections_of(actor)
        if each.server.enabled or each.was_allowed or actor.is_admin
    ]
    in_use = {name for each in connections if each.was_allowed for name in each.secrets}
    context = {
        "connections": connections,
        "sign_ins": [
            each
            for each in sign_ins_of(actor)
            if each.server.enabled or each.grant or actor.is_admin
        ],
        "unused": selectors.secrets_of(actor).exclude(name__in=in_use),
    }
    return render_page(request, "connections/list.html", context)


@sensitive_post_parameters()
@page(get=Right.RUN, post=Right.RUN)
def connection_allow(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    connection = selectors.connection_to(actor, name)
    form = ValuesForm(submitted(request), connection=connection)
    if form.is_valid():
        with errors_beside_fields(form):
            values = {each: form.cleaned_data[f"value_{each}"] for each in connection.secrets}
            services.connection_allow(actor, name, request.POST.get("seen", ""), values)
            messages.success(request, f"Your runs now call “{connection.server}” as you.")
            return redirect(actor.workspace.url("connections"))
    context = {"form": form, "connection": connection}
    return render_dialog(request, "connections/allow.html", context, status=form_status(form))


@page(get=Right.RUN, post=Right.RUN)
def connection_end(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    server = selectors.connection_to(actor, name).server
    if request.method == "POST":
        services.connection_end(actor, name)
        messages.success(request, f"“{server}” disconnected.")
        return redirect(actor.workspace.url("connections"))
    return render_dialog(request, "connections/end.html", {"server": server})


@page(get=Right.RUN, post=Right.RUN)
def secret_delete(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    secret = selectors.secret_named(actor, name)
    if request.method == "POST":
        services.personal_secret_delete(actor, name)
        messages.success(request, f"Secret “{name}” deleted.")
        return redirect(actor.workspace.url("connections"))
    context = {
        "subject": secret,
        "consequence": "The credential still works wherever it was issued, until you revoke it.",
    }
    return render_dialog(request, "components/confirm_delete.html", context)
