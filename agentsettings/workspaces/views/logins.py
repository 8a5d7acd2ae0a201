"""Where a person answers `agentsettings login`."""

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache

from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.rendering import form_status
from agentsettings.workspaces.access import actor_in
from agentsettings.workspaces.forms import LoginCodeForm, LoginConfirmForm
from agentsettings.workspaces.pages import signed_in_user
from agentsettings.workspaces.services import logins
from agentsettings.workspaces.views.entry import get_or_post


@never_cache
@login_required
@get_or_post
def terminal_login(request: HttpRequest) -> HttpResponse:
    code = LoginCodeForm(request.GET or None)
    login = logins.waiting_login(code.cleaned_data["code"]) if code.is_valid() else None
    if login is None:
        if code.is_valid():
            code.add_error("code", logins.NOT_WAITING)
        template = "workspaces/login_code.html"
        return render(request, template, {"form": code}, status=form_status(code))

    user = signed_in_user(request)
    if "deny" in request.POST:
        logins.login_deny(user, login)
        return render(request, "workspaces/login_answered.html", {"login": login})
    form = LoginConfirmForm(submitted(request), user=user, login=login)
    if form.is_valid():
        with errors_beside_fields(form):
            actor = actor_in(user, form.cleaned_data["workspace"])
            logins.login_confirm(actor, login)
            context = {"login": login, "workspace": actor.workspace}
            return render(request, "workspaces/login_answered.html", context)
    details = {"login": login, "form": form, "days": logins.TOKEN_DAYS}
    return render(request, "workspaces/login_confirm.html", details, status=form_status(form))
