"""Setting up a second factor, changing it, and giving its code at sign-in."""

from typing import Any

from allauth.account.internal.decorators import login_stage_required
from allauth.account.stages import LoginStage
from allauth.core import ratelimit
from allauth.mfa.adapter import get_adapter
from allauth.mfa.totp.internal.auth import generate_totp_secret, validate_totp_code
from django import forms
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.decorators import login_required
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache

from agentsettings.common.errors import Conflict
from agentsettings.web.forms import submitted
from agentsettings.web.rendering import form_status
from agentsettings.workspaces.access import workspaces_of
from agentsettings.workspaces.models import SignIn, User
from agentsettings.workspaces.pages import signed_in_user
from agentsettings.workspaces.services import factors
from agentsettings.workspaces.views.entry import get_or_post


class CodeStage(LoginStage):
    """allauth runs it after a password, and after a reset. Its own stage would load passkeys."""

    key = urlname = "second_factor_code"

    def handle(self) -> tuple[HttpResponse | None, bool]:
        return redirect(self.urlname) if self.login.user.has_second_factor else None, True


class CodeForm(forms.Form):
    code = forms.CharField(
        max_length=20,
        help_text="From your authenticator app, or one of your recovery codes.",
        widget=forms.TextInput({"autocomplete": "one-time-code", "inputmode": "numeric"}),
    )

    def __init__(self, request: HttpRequest, user: User, **kwargs: Any) -> None:
        super().__init__(submitted(request), **kwargs)
        self.request, self.user = request, user

    def clean(self) -> None:
        if self.errors:
            return
        # Setting up is counted apart, so that it works at once after `reset-second-factor`.
        limit = {"action": "second_factor", "key": f"{self.user.pk} {self.user.has_second_factor}"}
        if not ratelimit.consume(self.request, **limit):
            raise ValidationError("Too many wrong attempts. Try again in an hour.")
        if "password" in self.fields and not self.user.check_password(self.data["password"]):
            raise ValidationError({"password": "This is not your password."})
        if not self.accepts(self.cleaned_data["code"]):
            raise ValidationError({"code": "This code is wrong, or has been used."})
        ratelimit.clear(self.request, **limit)

    def accepts(self, code: str) -> bool:
        return factors.factor_accepts(self.user, code)


class ChangeForm(CodeForm):
    password = forms.CharField(
        strip=False, widget=forms.PasswordInput({"autocomplete": "current-password"})
    )


class SetUpForm(ChangeForm):
    # In the form and not the session, where it would be stored unencrypted.
    key = forms.RegexField(r"^[A-Z2-7]{32}\Z", widget=forms.HiddenInput)

    def __init__(self, request: HttpRequest, user: User) -> None:
        super().__init__(request, user, initial={"key": generate_totp_secret()})
        self.fields["code"].help_text = "The six digits that the app now shows."

    def accepts(self, code: str) -> bool:
        return bool(validate_totp_code(self.cleaned_data["key"], code))


@login_stage_required(CodeStage.key, "account_login")  # type: ignore[untyped-decorator]
@get_or_post
def second_factor_code(request: HttpRequest) -> HttpResponse:
    stage = request._login_stage  # type: ignore[attr-defined]
    form = CodeForm(request, stage.login.user)
    form.fields["code"].widget.attrs["autofocus"] = True
    if form.is_valid():
        response: HttpResponse = stage.exit()
        return response
    return render(request, "account/factor_code.html", {"form": form}, status=form_status(form))


@never_cache
@login_required
@get_or_post
def second_factor(request: HttpRequest) -> HttpResponse:
    user = signed_in_user(request)
    if not user.has_usable_password():
        raise Conflict("You sign in through your identity provider. Set a second factor there.")
    if request.method == "POST" and ("key" in request.POST) == user.has_second_factor:
        raise Conflict("Your second factor has changed since this page was opened. Open it again.")
    return _change(request, user) if user.has_second_factor else _set_up(request, user)


def _set_up(request: HttpRequest, user: User) -> HttpResponse:
    form = SetUpForm(request, user)
    if form.is_valid():
        codes = factors.factor_add(user, **form.cleaned_data)
        update_session_auth_hash(request, user)
        return _show(request, codes)
    if "key" in form.errors:
        raise Conflict("This form is damaged. Open the page again.")
    key = form["key"].value()
    context = {"form": form, "key": key, "qr": _qr_code(get_adapter().build_totp_url(user, key))}
    return render(request, "account/factor_set_up.html", context, status=form_status(form))


def _change(request: HttpRequest, user: User) -> HttpResponse:
    form = ChangeForm(request, user)
    if form.is_valid():
        if "remove" not in request.POST:
            return _show(request, factors.recovery_codes_replace(user))
        factors.factor_remove(user)
        messages.success(request, "Your second factor is off.")
        return redirect("home")
    context = {
        "form": form,
        "left": factors.recovery_codes_left(user),
        "requiring": workspaces_of(user).filter(sign_in=SignIn.SECOND_FACTOR),
    }
    return render(request, "account/factor_change.html", context, status=form_status(form))


def _show(request: HttpRequest, codes: list[str]) -> HttpResponse:
    asked = request.GET.get("next", "")
    onward = asked if url_has_allowed_host_and_scheme(asked, None) else reverse("home")
    context = {"codes": "\n".join(codes), "onward": onward}
    return render(request, "account/factor_recovery_codes.html", context)


def _qr_code(url: str) -> str:
    """As SVG, with its own white background."""
    from qrcode import make
    from qrcode.image.svg import SvgPathFillImage

    return str(make(url, image_factory=SvgPathFillImage).to_string(encoding="unicode"))
