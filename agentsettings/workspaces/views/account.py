"""A person's own account: their password, their address and single sign-on."""

from typing import Any

from allauth.account import forms as allauth_forms
from allauth.account import views
from allauth.account.adapter import get_adapter
from allauth.decorators import rate_limit
from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.urls import reverse_lazy
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from agentsettings.common.errors import Conflict, Forbidden, NotFound
from agentsettings.web.rendering import server_url
from agentsettings.workspaces.above import Change
from agentsettings.workspaces.access import actors_of
from agentsettings.workspaces.mail import mail_verification_link
from agentsettings.workspaces.models import User
from agentsettings.workspaces.pages import signed_in_user
from agentsettings.workspaces.services import identities
from agentsettings.workspaces.services.accounts import (
    address_prove,
    password_change,
    password_reset,
)
from agentsettings.workspaces.services.holdings import exposed
from agentsettings.workspaces.services.teams import teams_follow_groups
from agentsettings.workspaces.views.entry import enter, get_or_post, sign_in


class NewPasswordForm(forms.Form):
    """What the forms for changing and resetting a password share."""

    user: User

    def shared_holdings(self) -> list[str]:
        """What goes on working unless the person says that there was a break-in."""
        return [
            f"{actor.workspace}: {each.fate}"
            for actor in actors_of(self.user)
            for each in exposed(Change(actor, self.user))
            if not each.is_personal
        ]

    def choices(self) -> dict[str, Any]:
        return {
            "password": self.cleaned_data["password1"],
            "after_break_in": "after_break_in" in self.data,
        }


class ChangePasswordForm(allauth_forms.ChangePasswordForm, NewPasswordForm):
    def save(self) -> None:
        password_change(self.user, **self.choices())


class ResetPasswordForm(allauth_forms.ResetPasswordKeyForm, NewPasswordForm):
    def save(self) -> None:
        password_reset(self.user, **self.choices())
        get_adapter().lift_sign_in_lock(self.user)


_allauth_change_password = views.PasswordChangeView.as_view(form_class=ChangePasswordForm)
reset_password = views.PasswordResetFromKeyView.as_view(
    form_class=ResetPasswordForm, success_url=reverse_lazy("home")
)


@login_required
def change_password(request: HttpRequest) -> HttpResponseBase:
    if not signed_in_user(request).has_usable_password():
        raise Conflict("You sign in through your identity provider, and have no password here.")
    response: HttpResponse = _allauth_change_password(request)
    return response


def ask_to_reset(request: HttpRequest) -> HttpResponseBase:
    if not settings.EMAIL_URL:
        return render(request, "account/password_reset_by_command.html")
    response: HttpResponse = views.password_reset(request)
    return response


@login_required
@get_or_post
@rate_limit(action="verify_address")  # type: ignore[untyped-decorator]
def verify_address(request: HttpRequest) -> HttpResponse:
    user = signed_in_user(request)
    if "proof" in request.GET:
        address_prove(user, request.GET["proof"])
    if user.email_verified:
        messages.success(request, f"{user} is verified.")
        return redirect("home")
    if request.method == "POST" and settings.EMAIL_URL:
        mail_verification_link.enqueue(user.pk, server_url(request))
        messages.success(request, f"A link is on its way to {user}.")
        return redirect("home")
    return render(request, "account/verify_address.html", {"sends_mail": bool(settings.EMAIL_URL)})


@never_cache
@get_or_post
@rate_limit(action="sso")  # type: ignore[untyped-decorator]
def sso_start(request: HttpRequest) -> HttpResponse:
    _require_provider()
    from agentsettings.workspaces.sso import oidc

    if request.method != "POST":
        if request.user.is_authenticated and not request.user.uses_sso:
            return render(request, "account/sso_link.html")
        return redirect("home")
    errand = {
        "link": request.user.pk if "link" in request.POST else None,
        "invitation": request.POST.get("invitation"),
        "next": request.POST.get("next"),
    }
    url = oidc.authorization_url(request, errand)
    # Not a redirect: after a form, the CSP's `form-action 'self'` would block one to the provider.
    response = render(request, "account/sso_leaving.html", {"url": url})
    response["Refresh"] = f"0; url={url}"
    return response


@never_cache
@require_GET
def sso_callback(request: HttpRequest) -> HttpResponse:
    _require_provider()
    from agentsettings.workspaces.sso import oidc

    identity, errand = oidc.returning(request)
    if errand["invitation"]:
        actor = identities.identity_accept_invitation(identity, errand["invitation"])
        _follow_groups(actor.user, identity)
        return enter(request, actor)
    if errand["link"]:
        if request.user.pk != errand["link"]:
            raise Forbidden("Sign in again to link your account.")
        user = signed_in_user(request)
        identities.identity_link(identity, user)
    else:
        user = identities.identity_sign_in(identity)
    _follow_groups(user, identity)
    sign_in(request, user)
    if errand["link"]:
        messages.success(request, f"From now on, you sign in with {settings.OIDC_NAME}.")
    is_ours = url_has_allowed_host_and_scheme(errand["next"], allowed_hosts=None)
    return HttpResponseRedirect(errand["next"]) if is_ours else redirect("home")


def _follow_groups(user: User, identity: identities.Identity) -> None:
    if identity.groups is not None:
        teams_follow_groups(user, identity.groups)


def _require_provider() -> None:
    if not settings.OIDC_ISSUER:
        raise NotFound("Single sign-on is not set up on this server.")
