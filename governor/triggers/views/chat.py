"""The two ways to type a `run ...` line: the web terminal, and the pages that set up Slack."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.web.forms import ProseField, errors_beside_fields, submitted
from agentsettings.web.rendering import (
    absolute_url,
    form_status,
    paginate,
    render_dialog,
    render_page,
)
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from governor.runs.models import Source
from governor.runs.selectors import visible_runs
from governor.runs.views.starting import announce, refusals_on
from governor.triggers import chat
from governor.triggers.terminal import line_execute

EXAMPLE = 'run default claude -p "Fix the failing test"'


class LineForm(forms.Form):
    line = ProseField(
        label="Command",
        help_text="Add --profile SLUG to pin a profile, or --dry-run to see the plan. "
        "Type help for every option.",
        widget=forms.Textarea(
            {
                "rows": 3,
                "class": "code",
                "placeholder": EXAMPLE,
                "autofocus": True,
                "autocapitalize": "off",
                "spellcheck": "false",
            }
        ),
    )


class SecretForm(forms.Form):
    secret = forms.CharField(
        label="Signing secret",
        min_length=16,
        max_length=200,
        widget=forms.PasswordInput({"autocomplete": "off"}),
        help_text="From the Slack app's Basic Information. It is stored encrypted, and never "
        "shown again.",
    )


@page(get=Right.RUN, post=Right.RUN)
def terminal(request: HttpRequest, actor: Actor) -> HttpResponse:
    form, output = LineForm(submitted(request)), ""
    if form.is_valid():
        with refusals_on(form, "line"):
            reply = line_execute(actor, form.cleaned_data["line"], Source.TERMINAL)
            if reply.run:
                announce(request, reply.run)
                return redirect(actor.workspace.url("terminal"))
            output = reply.text
    mine = visible_runs(actor).filter(person=actor.user, source=Source.TERMINAL)
    context = {"form": form, "output": output, "runs": mine.defer("plan", "answer", "diff")[:10]}
    return render_page(request, "runs/terminal.html", context, status=form_status(form))


@page(get=Right.READ)
def slack_settings(request: HttpRequest, actor: Actor) -> HttpResponse:
    context = {
        "app": chat.app_of(actor),
        "endpoint": absolute_url(request, actor.workspace.url("slack_command")),
        "page": paginate(request, chat.visible_links(actor)),
    }
    return render_page(request, "chat/overview.html", context)


@page(get=Right.MANAGE, post=Right.MANAGE)
def secret_set(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = SecretForm(submitted(request))
    if form.is_valid():
        with errors_beside_fields(form):
            chat.signing_secret_set(actor, form.cleaned_data["secret"])
            return _done(request, actor, "Signing secret saved.")
    return render_dialog(request, "chat/secret.html", {"form": form}, status=form_status(form))


@page(post=Right.MANAGE)
def disconnect(request: HttpRequest, actor: Actor) -> HttpResponse:
    chat.slack_disconnect(actor)
    return _done(request, actor, "Slack disconnected.")


@page(get=Right.RUN, post=Right.RUN)
def link(request: HttpRequest, actor: Actor) -> HttpResponse:
    offer = request.GET.get("offer", "")
    if request.method == "POST":
        return _done(request, actor, f"Linked to {chat.link_create(actor, offer)}.")
    _, slack_user = chat.read_offer(actor, offer)
    return render_dialog(request, "chat/link.html", {"slack_user": slack_user})


@page(post=Right.RUN)
def unlink(request: HttpRequest, actor: Actor, link_id: int) -> HttpResponse:
    chat.link_delete(actor, link_id)
    return _done(request, actor, "Slack user unlinked.")


def _done(request: HttpRequest, actor: Actor, message: str) -> HttpResponse:
    messages.success(request, message)
    return redirect(actor.workspace.url("slack"))
