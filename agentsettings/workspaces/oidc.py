"""The OpenID Connect exchange, by django-allauth. Import this only where there is a provider."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialApp, SocialLogin
from allauth.socialaccount.providers.base import AuthError, AuthProcess
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse

from agentsettings.common.errors import Forbidden, Refusal
from agentsettings.web.rendering import absolute_url
from agentsettings.workspaces.services.identities import Identity

PROVIDER = "sso"

logger = logging.getLogger(__name__)


class ProviderFailed(Refusal):
    status = 502

    def __init__(self) -> None:
        super().__init__("Signing in through your provider failed. The server's log says why.")


class Vouched(Exception):
    """Raised to stop allauth once the provider has named the person. We do the signing in."""

    def __init__(self, login: SocialLogin) -> None:
        self.login = login


class Client(OpenIDConnectOAuth2Adapter):
    def get_callback_url(self, request: HttpRequest, app: SocialApp) -> str:
        return absolute_url(request, reverse("sso_callback"))


class Provider(OpenIDConnectProvider):
    oauth2_adapter_class = Client
    pkce_enabled_default = True


class SignInAdapter(DefaultSocialAccountAdapter):
    def get_provider(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Provider:
        app = SocialApp(
            provider=Provider.id,
            provider_id=PROVIDER,
            client_id=settings.OIDC_CLIENT_ID,
            secret=settings.OIDC_CLIENT_SECRET,
            settings={"server_url": settings.OIDC_ISSUER},
        )
        return Provider(request, app)

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        raise Vouched(sociallogin)

    def on_authentication_error(self, request: HttpRequest, provider: Provider, **why: Any) -> None:
        if "state" not in why["extra_context"]:
            raise Refusal("This sign-in has expired, or began in another browser. Start again.")
        if why["error"] == AuthError.CANCELLED:
            raise Forbidden("The sign-in was cancelled, or your provider did not allow it.")
        said = why["exception"] or [request.GET.get(key) for key in ("error", "error_description")]
        logger.error("Single sign-on failed: %r", said)
        raise ProviderFailed


def authorization_url(request: HttpRequest, errand: Mapping[str, Any]) -> str:
    """Where to send the browser. `errand` says why, and is kept until the browser returns."""
    with _asking_provider():
        provider = SignInAdapter().get_provider(request)
        return str(provider.redirect(request, AuthProcess.LOGIN, data=errand).url)


def returning(request: HttpRequest) -> tuple[Identity, dict[str, Any]]:
    """Who has come back from the provider, and their errand."""
    with _asking_provider():
        try:
            OAuth2CallbackView.adapter_view(Client(request, PROVIDER))(request)
        except Vouched as vouched:
            return _identity(vouched.login.account.extra_data), vouched.login.state["data"]
    raise ProviderFailed


def _identity(replies: Mapping[str, Mapping[str, Any]]) -> Identity:
    subject = replies["id_token"]["sub"]
    # Providers differ in which of the ID token and the user info carries the address.
    for claims in replies.values():
        email = claims.get("email")
        # Outside ASCII, lower-casing could turn one person's address into another's.
        if claims["sub"] == subject and _is_verified(claims) and email and email.isascii():
            name = str(claims.get("name") or "")
            return Identity(settings.OIDC_ISSUER, subject, email.lower(), name)
    raise Forbidden("Your provider gave no verified email address for you, and one is needed.")


def _is_verified(claims: Mapping[str, Any]) -> bool:
    """Amazon Cognito says so with a string. Microsoft Entra has a claim of its own, often "1"."""
    return str(claims.get("email_verified", claims.get("xms_edov"))).lower() in {"true", "1"}


@contextmanager
def _asking_provider() -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError) as error:  # It is out of reach, or its reply lacks something.
        logger.error("Single sign-on failed: %r", error)
        raise ProviderFailed from None
