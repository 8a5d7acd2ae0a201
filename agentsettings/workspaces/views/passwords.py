"""django-allauth's password pages, for servers without mail and people without a password."""

from allauth.account import forms, views
from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import reverse_lazy

from agentsettings.errors import Conflict
from agentsettings.workspaces.pages import signed_in_user
from agentsettings.workspaces.services.passwords import password_reset


class NewPasswordForm(forms.ResetPasswordKeyForm):
    def save(self) -> None:
        password_reset(self.user, self.cleaned_data["password1"])


@login_required
def change(request: HttpRequest) -> HttpResponseBase:
    if not signed_in_user(request).has_usable_password():
        raise Conflict("You sign in through your identity provider, and have no password here.")
    response: HttpResponse = views.password_change(request)
    return response


def ask_to_reset(request: HttpRequest) -> HttpResponseBase:
    if not settings.EMAIL_URL:
        return render(request, "account/password_reset_by_command.html")
    response: HttpResponse = views.password_reset(request)
    return response


reset = views.PasswordResetFromKeyView.as_view(
    form_class=NewPasswordForm, success_url=reverse_lazy("home")
)
