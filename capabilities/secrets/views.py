from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.web.forms import ProseField, errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, paginate, render_dialog, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from capabilities.secrets import services
from capabilities.secrets.references import reference_to
from capabilities.secrets.services import summaries


class WriteOnlyTextarea(forms.Textarea):
    """Takes a multi-line key, which a password input would flatten, and never sends it back."""

    def format_value(self, value: Any) -> None:
        return None


class ValueForm(forms.Form):
    value = ProseField(
        widget=WriteOnlyTextarea(
            {"rows": 3, "class": "code", "autocomplete": "off", "spellcheck": "false"}
        ),
        help_text="It is stored encrypted, and never shown again.",
    )


class SecretForm(ValueForm):
    name = forms.CharField(help_text="Letters, digits and underscores, such as API_TOKEN.")

    field_order = ["name", "value"]


@page(get=Right.READ)
def secret_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    context = {
        "page": paginate(request, summaries(actor.workspace), per_page=50),
        "example": reference_to("NAME"),
    }
    return render_page(request, "secrets/list.html", context)


@page(get=Right.MANAGE, post=Right.MANAGE)
def secret_new(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = SecretForm(submitted(request))
    if form.is_valid():
        with errors_beside_fields(form):
            secret = services.secret_create(actor, **form.cleaned_data)
            messages.success(request, f"Secret “{secret}” saved.")
            return redirect(actor.workspace.url("secrets"))
    return render_dialog(request, "secrets/form.html", {"form": form}, status=form_status(form))


@page(get=Right.MANAGE, post=Right.MANAGE)
def secret_replace(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    secret = services.secret_named(actor, name)
    form = ValueForm(submitted(request))
    if form.is_valid():
        with errors_beside_fields(form):
            services.secret_put(actor, name, form.cleaned_data["value"])
            messages.success(request, f"Secret “{secret}” replaced.")
            return redirect(actor.workspace.url("secrets"))
    context = {"form": form, "name": secret.name}
    return render_dialog(request, "secrets/form.html", context, status=form_status(form))


@page(get=Right.MANAGE, post=Right.MANAGE)
def secret_delete(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    secret = services.secret_named(actor, name)
    if request.method == "POST":
        services.secret_delete(actor, name)
        messages.success(request, f"Secret “{secret}” deleted.")
        return redirect(actor.workspace.url("secrets"))
    context = {
        "subject": secret,
        "blockers": services.secret_blockers(secret),
        "consequence": "The credential still works wherever it was issued, until you revoke it.",
    }
    return render_dialog(request, "components/confirm_delete.html", context)
