from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.cache import never_cache

from agentsettings.web.forms import WordsField, errors_beside_fields, submitted
from agentsettings.web.rendering import (
    form_status,
    paginate,
    render_dialog,
    render_page,
    server_url,
)
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from governor.runs import runner_tokens
from governor.runs.selectors import runners_of


class RunnerTokenForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="Where it will be used, such as “build box”.")
    groups = WordsField(
        label="Worker groups",
        required=False,
        help_text="Its runners take the runs that need no groups beyond these.",
    )


@page(get=Right.READ)
def runner_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    context = {
        "page": paginate(request, runners_of(actor)),
        "tokens": runner_tokens.runner_tokens(actor),
    }
    return render_page(request, "runners/list.html", context)


@never_cache
@page(get=Right.MANAGE, post=Right.MANAGE)
def token_new(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = RunnerTokenForm(submitted(request))
    if form.is_valid():
        with errors_beside_fields(form):
            secret = runner_tokens.runner_token_issue(actor, **form.cleaned_data)
            url = server_url(request)
            shell = (
                f"export AGENTSETTINGS_URL={url}\nexport AGENTSETTINGS_TOKEN={secret}\n"
                "agentsettings runner"
            )
            context = {"secret": secret, "shell": shell}
            return render_dialog(request, "workspaces/token_secret.html", context)
    template = "runners/token_new.html"
    return render_dialog(request, template, {"form": form}, status=form_status(form))


@page(post=Right.MANAGE)
def token_revoke(request: HttpRequest, actor: Actor, token_id: int) -> HttpResponse:
    runner_tokens.runner_token_revoke(actor, token_id)
    messages.success(request, "Runner token revoked.")
    return redirect(actor.workspace.url("runners"))
