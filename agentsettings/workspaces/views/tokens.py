"""The API tokens page, and where a person answers `agentsettings login`."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.rendering import (
    form_status,
    paginate,
    render_dialog,
    render_page,
    server_url,
)
from agentsettings.workspaces.access import Actor, Right, actor_in
from agentsettings.workspaces.forms import (
    LoginCodeForm,
    LoginConfirmForm,
    ServiceTokenForm,
    TokenForm,
)
from agentsettings.workspaces.pages import page, signed_in_user
from agentsettings.workspaces.services import service_tokens, tokens
from agentsettings.workspaces.views.entry import get_or_post


@page(get=Right.READ)
def token_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    context = {
        "page": paginate(request, tokens.visible_tokens(actor)),
        "service_tokens": service_tokens.service_tokens(actor),
    }
    return render_page(request, "workspaces/tokens.html", context)


@never_cache
@page(get=Right.RUN, post=Right.RUN)
def token_new(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = TokenForm(submitted(request), actor=actor)
    if form.is_valid():
        with errors_beside_fields(form):
            return _show_once(request, tokens.token_create(actor, **form.cleaned_data))
    template = "workspaces/token_new.html"
    return render_dialog(request, template, {"form": form}, status=form_status(form))


@page(post=Right.RUN)
def token_revoke(request: HttpRequest, actor: Actor, token_id: int) -> HttpResponse:
    tokens.token_revoke(actor, token_id)
    messages.success(request, "Token revoked.")
    return redirect(actor.workspace.url("tokens"))


@never_cache
@page(get=Right.MANAGE, post=Right.MANAGE)
def service_token_new(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = ServiceTokenForm(submitted(request), actor=actor)
    if form.is_valid():
        with errors_beside_fields(form):
            secret = service_tokens.service_token_issue(actor, **form.cleaned_data)
            return _show_once(request, secret)
    template = "workspaces/service_token_new.html"
    return render_dialog(request, template, {"form": form}, status=form_status(form))


@page(post=Right.MANAGE)
def service_token_revoke(request: HttpRequest, actor: Actor, token_id: int) -> HttpResponse:
    service_tokens.service_token_revoke(actor, token_id)
    messages.success(request, "Service token revoked.")
    return redirect(actor.workspace.url("tokens"))


def _show_once(request: HttpRequest, secret: str) -> HttpResponse:
    shell = f"export AGENTSETTINGS_URL={server_url(request)}\nexport AGENTSETTINGS_TOKEN={secret}"
    context = {"secret": secret, "shell": shell}
    return render_dialog(request, "workspaces/token_secret.html", context)


@never_cache
@login_required
@get_or_post
def terminal_login(request: HttpRequest) -> HttpResponse:
    code = LoginCodeForm(request.GET or None)
    login = tokens.waiting_login(code.cleaned_data["code"]) if code.is_valid() else None
    if login is None:
        if code.is_valid():
            code.add_error("code", tokens.NO_SUCH_LOGIN)
        template = "workspaces/login_code.html"
        return render(request, template, {"form": code}, status=form_status(code))

    user = signed_in_user(request)
    if "deny" in request.POST:
        tokens.login_deny(user, login)
        return render(request, "workspaces/login_answered.html", {"login": login})
    form = LoginConfirmForm(submitted(request), user=user, login=login)
    if form.is_valid():
        with errors_beside_fields(form):
            actor = actor_in(user, form.cleaned_data["workspace"])
            tokens.login_confirm(actor, login)
            context = {"login": login, "workspace": actor.workspace}
            return render(request, "workspaces/login_answered.html", context)
    details = {"login": login, "form": form, "days": tokens.LOGIN_TOKEN_DAYS}
    return render(request, "workspaces/login_confirm.html", details, status=form_status(form))
