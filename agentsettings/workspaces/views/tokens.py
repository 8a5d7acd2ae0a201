from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.cache import never_cache

from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.rendering import (
    form_status,
    paginate,
    render_dialog,
    render_page,
    server_url,
)
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.forms import TokenForm
from agentsettings.workspaces.pages import page
from agentsettings.workspaces.services import tokens


@page(get=Right.READ)
def token_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    context = {"page": paginate(request, tokens.visible_tokens(actor))}
    return render_page(request, "workspaces/tokens.html", context)


@never_cache
@page(get=Right.RUN, post=Right.RUN)
def token_new(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = TokenForm(submitted(request), actor=actor)
    if form.is_valid():
        with errors_beside_fields(form):
            secret = tokens.token_create(actor, **form.cleaned_data)
            url = server_url(request)
            shell = f"export AGENTSETTINGS_URL={url}\nexport AGENTSETTINGS_TOKEN={secret}"
            context = {"secret": secret, "shell": shell}
            return render_dialog(request, "workspaces/token_secret.html", context)
    template = "workspaces/token_new.html"
    return render_dialog(request, template, {"form": form}, status=form_status(form))


@page(post=Right.RUN)
def token_revoke(request: HttpRequest, actor: Actor, token_id: int) -> HttpResponse:
    tokens.token_revoke(actor, token_id)
    messages.success(request, "Token revoked.")
    return redirect(actor.workspace.url("tokens"))
