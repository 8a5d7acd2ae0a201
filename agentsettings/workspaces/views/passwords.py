"""django-allauth's password pages, for servers without mail and people without a password."""

from typing import Any

from allauth.account import forms as allauth_forms
from allauth.account import views
from allauth.account.adapter import get_adapter
from django import forms
from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import reverse_lazy

from agentsettings.errors import Conflict
from agentsettings.workspaces.access import actors_of
from agentsettings.workspaces.models import User
from agentsettings.workspaces.pages import signed_in_user
from agentsettings.workspaces.services.holdings import Change, holdings
from agentsettings.workspaces.services.passwords import password_change, password_reset


class NewPassword(forms.Form):
    """What changing and resetting share."""

    user: User

    def shared_holdings(self) -> list[str]:
        """What goes on working unless the person says that there was a break-in."""
        return [
            f"{actor.workspace}: {each.fate}"
            for actor in actors_of(self.user)
            for each in holdings(Change(actor, self.user))
            if not each.is_personal
        ]

    def choices(self) -> dict[str, Any]:
        return {
            "password": self.cleaned_data["password1"],
            "after_break_in": "after_break_in" in self.data,
        }


class ChangeForm(allauth_forms.ChangePasswordForm, NewPassword):
    def save(self) -> None:
        password_change(self.user, **self.choices())


class ResetForm(allauth_forms.ResetPasswordKeyForm, NewPassword):
    def save(self) -> None:
        password_reset(self.user, **self.choices())
        get_adapter().lift_sign_in_lock(self.user)


_change = views.PasswordChangeView.as_view(form_class=ChangeForm)
reset = views.PasswordResetFromKeyView.as_view(
    form_class=ResetForm, success_url=reverse_lazy("home")
)


@login_required
def change(request: HttpRequest) -> HttpResponseBase:
    if not signed_in_user(request).has_usable_password():
        raise Conflict("You sign in through your identity provider, and have no password here.")
    response: HttpResponse = _change(request)
    return response


def ask_to_reset(request: HttpRequest) -> HttpResponseBase:
    if not settings.EMAIL_URL:
        return render(request, "account/password_reset_by_command.html")
    response: HttpResponse = views.password_reset(request)
    return response
