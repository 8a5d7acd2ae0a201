"""The OpenID Connect exchange, by django-allauth. Import this only where there is a provider."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialApp, SocialLogin
from allauth.socialaccount.providers.base import AuthError, AuthProcess
from allauth.socialaccount.providers.oauth2.client import OAuth2Error
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse
from jwt import PyJWTError

from agentsettings.common.errors import Forbidden, Refusal
from agentsettings.web.rendering import absolute_url
from agentsettings.workspaces.services.identities import Identity

PROVIDER = "sso"
GOOGLE = "https://accounts.google.com"
# What a provider answers for a person who is disabled, or whose token is revoked or too old.
REFUSALS = ("invalid_grant", "access_denied", "interaction_required", "login_required")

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

    def scopes(self) -> list[str]:
        """A provider may refuse a sign-in for a scope that it does not know."""
        known = self.openid_config.get("scopes_supported", [])
        optional = [scope for scope in ("offline_access", "groups") if scope in known]
        return settings.OIDC_SCOPES or ["openid", "profile", "email", *optional]

    def refresh(self, refresh_token: str) -> Any:
        """allauth has no refresh grant. Some providers want the secret sent another way for it."""
        response = self._refresh(refresh_token, as_basic=self.basic_auth)
        if response.status_code != 200 and b"invalid_client" in response.content:
            return self._refresh(refresh_token, as_basic=not self.basic_auth)
        return response

    def _refresh(self, refresh_token: str, *, as_basic: bool) -> Any:
        data = {"grant_type": "refresh_token", "refresh_token": refresh_token}
        client_id, secret = settings.OIDC_CLIENT_ID, settings.OIDC_CLIENT_SECRET
        if not as_basic:
            data |= {"client_id": client_id} | ({"client_secret": secret} if secret else {})
        auth = (client_id, secret) if as_basic else None
        with SignInAdapter().get_requests_session() as session:
            return session.post(self.access_token_url, data, auth=auth, allow_redirects=False)

    def claims_behind(self, tokens: Mapping[str, Any]) -> dict[str, Any]:
        """The user info, and the ID token if the reply to a refresh has one."""
        self.did_fetch_access_token = True
        replies = {"userinfo": self._fetch_user_info(tokens["access_token"])}
        if id_token := tokens.get("id_token"):
            replies["id_token"] = self._decode_id_token(self.get_provider().app, id_token)
        return replies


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
        # Google gives a refresh token for these, and has no scope for it.
        offline = {"access_type": "offline", "prompt": "consent"}
        leaving = provider.redirect(
            request,
            AuthProcess.LOGIN,
            data=errand,
            scope=Client(request, PROVIDER).scopes(),
            auth_params=offline if settings.OIDC_ISSUER == GOOGLE else {},
        )
        return str(leaving.url)


def returning(request: HttpRequest) -> tuple[Identity, dict[str, Any]]:
    """Who has come back from the provider, and their errand."""
    with _asking_provider():
        try:
            OAuth2CallbackView.adapter_view(Client(request, PROVIDER))(request)
        except Vouched as vouched:
            login = vouched.login
            identity = _identity(login.account.extra_data, login.token.token_secret or "")
            return identity, login.state["data"]
    raise ProviderFailed


@dataclass(frozen=True)
class Renewal:
    client: Client
    tokens: Mapping[str, Any] = field(repr=False)

    @property
    def refresh_token(self) -> str:
        """Empty if the old one goes on."""
        return str(self.tokens.get("refresh_token") or "")

    def groups_of(self, subject: str) -> list[str] | None:
        """Asks the provider again. It fails unless the tokens are still this person's."""
        with _asking_provider():
            replies = self.client.claims_behind(self.tokens)
            if any(claims["sub"] != subject for claims in replies.values()):
                raise ValueError("The refreshed tokens are someone else's.")
            return _groups(replies)


def renew(refresh_token: str) -> Renewal | None:
    """None if the provider refuses this person. Any other failure may pass, and is raised."""
    client = Client(HttpRequest(), PROVIDER)
    with _asking_provider():
        response = client.refresh(refresh_token)
        reply = dict(response.json())
        if response.status_code == 200 and "access_token" in reply:
            return Renewal(client, reply)
        if response.status_code < 500 and reply.get("error") in REFUSALS:
            return None
        raise ValueError(f"A refresh got status {response.status_code}: {reply.get('error')}")


def _groups(replies: Mapping[str, Mapping[str, Any]]) -> list[str] | None:
    name = settings.OIDC_GROUPS_CLAIM
    if listed := [claims[name] for claims in replies.values() if name in claims]:
        groups = [each for one in listed for each in (one if isinstance(one, list) else [one])]
        return [group for group in groups if isinstance(group, str)]
    # Entra says that there are too many to list. Others leave out an empty list, but a missing
    # claim shows that only if the ID token, which may be where it goes, is here too.
    is_elsewhere = any(name in claims.get("_claim_names", ()) for claims in replies.values())
    return None if is_elsewhere or "id_token" not in replies else []


def _identity(replies: Mapping[str, Mapping[str, Any]], refresh_token: str) -> Identity:
    subject = replies["id_token"]["sub"]
    theirs = {source: claims for source, claims in replies.items() if claims["sub"] == subject}
    # Providers differ in which of the ID token and the user info carries the address.
    for claims in theirs.values():
        email = claims.get("email")
        # Outside ASCII, lower-casing could turn one person's address into another's.
        if _is_verified(claims) and email and email.isascii():
            name = str(claims.get("name") or "")
            return Identity(
                settings.OIDC_ISSUER, subject, email.lower(), name, _groups(theirs), refresh_token
            )
    raise Forbidden("Your provider gave no verified email address for you, and one is needed.")


def _is_verified(claims: Mapping[str, Any]) -> bool:
    """Amazon Cognito says so with a string. Microsoft Entra has a claim of its own, often "1"."""
    return str(claims.get("email_verified", claims.get("xms_edov"))).lower() in {"true", "1"}


@contextmanager
def _asking_provider() -> Iterator[None]:
    try:
        yield
    # It is out of reach, or its reply is not what the protocol says.
    except (OSError, KeyError, TypeError, ValueError, OAuth2Error, PyJWTError) as error:
        logger.error("Single sign-on failed: %r", error)
        raise ProviderFailed from None
