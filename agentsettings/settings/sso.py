"""Single sign-on, through one OpenID Connect provider."""

from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from agentsettings.settings import variables

OIDC_ISSUER, OIDC_CLIENT_ID, OIDC_CLIENT_SECRET, _name = (
    variables.text(f"AGENTSETTINGS_OIDC_{part}")
    for part in ("ISSUER", "CLIENT_ID", "CLIENT_SECRET", "NAME")
)
OIDC_ISSUER = OIDC_ISSUER.removesuffix("/.well-known/openid-configuration").rstrip("/")
OIDC_NAME = _name or "single sign-on"

if (OIDC_ISSUER or OIDC_CLIENT_ID or OIDC_CLIENT_SECRET) and not (OIDC_ISSUER and OIDC_CLIENT_ID):
    raise ImproperlyConfigured(
        "Single sign-on needs both AGENTSETTINGS_OIDC_ISSUER and AGENTSETTINGS_OIDC_CLIENT_ID."
    )
# TLS is what proves that a token came from the provider.
if OIDC_ISSUER and not OIDC_ISSUER.startswith("https://"):
    _url = urlsplit(OIDC_ISSUER)
    if _url.scheme != "http" or _url.hostname not in {"localhost", "127.0.0.1", "::1"}:
        raise ImproperlyConfigured("AGENTSETTINGS_OIDC_ISSUER must start with https://.")

SSO_APPS = ["allauth.socialaccount", "allauth.socialaccount.providers.openid_connect"]
SOCIALACCOUNT_ADAPTER = "agentsettings.workspaces.oidc.SignInAdapter"
SOCIALACCOUNT_REQUESTS_TIMEOUT = 10
