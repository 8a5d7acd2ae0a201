"""Who may sign in, and what browsers and proxies are trusted with."""

from ipaddress import ip_network
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from agentsettings.settings import environment
from agentsettings.settings.environment import LOOPBACK_HOSTS, PUBLIC_HOST, PUBLIC_URL

ALLOWED_HOSTS = [*LOOPBACK_HOSTS, PUBLIC_HOST] if PUBLIC_URL else LOOPBACK_HOSTS
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if PUBLIC_URL else []

# Only these peers are believed when they say, in X-Forwarded-For, who the client is.
try:
    PROXIES = [
        str(ip_network(proxy, strict=False))
        for proxy in environment.text("AGENTSETTINGS_PROXIES").replace(",", " ").split()
    ] or (["127.0.0.1", "::1"] if PUBLIC_URL else [])
except ValueError as error:
    raise ImproperlyConfigured(f"AGENTSETTINGS_PROXIES: {error}.") from None

if PUBLIC_URL.startswith("https://"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    # Believed from any peer: a client that lies in it only gets its own reply unencrypted.
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = PUBLIC_URL.removeprefix("https://")
    SECURE_REDIRECT_EXEMPT = ["^healthz$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 60 * 60
    # These ask for HSTS on subdomains and in browsers' preload lists, which only the domain's
    # owner can promise, and which is hard to take back.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

CSRF_FAILURE_VIEW = "agentsettings.web.refusals.csrf_failure"
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
        "object-src": ["'none'"],
    }
}

AUTH_USER_MODEL = "workspaces.User"
AUTHENTICATION_BACKENDS = [
    "allauth.account.auth_backends.AuthenticationBackend",
    "guardian.backends.ObjectPermissionBackend",
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
]
ANONYMOUS_USER_NAME = None
PASSWORD_RESET_TIMEOUT = 24 * 60 * 60
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "home"
ACCOUNT_LOGOUT_REDIRECT_URL = "account_login"
ACCOUNT_ADAPTER = "agentsettings.workspaces.mail.AccountAdapter"
ACCOUNT_EMAIL_UNKNOWN_ACCOUNTS = False
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_LOGIN_ON_PASSWORD_RESET = True
ACCOUNT_PASSWORD_RESET_TOKEN_GENERATOR = "django.contrib.auth.tokens.PasswordResetTokenGenerator"
ACCOUNT_RATE_LIMITS = {
    "reset_password": "20/m/ip,5/h/key",
    "second_factor": "10/h/key",
    "sso": "120/m/ip",
    "verify_address": "5/h/user",
}
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*"]
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
MFA_ADAPTER = "agentsettings.workspaces.services.factors.FactorAdapter"
MFA_RECOVERY_CODE_DIGITS = 12
MFA_TOTP_ISSUER = "Agent Settings"
MFA_TOTP_TOLERANCE = 1  # A code that changed while it was being typed still works.

# Refuses scripts and stdio servers where bubblewrap cannot hide the keys from them.
REQUIRE_SANDBOX = environment.flag("AGENTSETTINGS_REQUIRE_SANDBOX")

# Off unless asked for: a client that is offered this does not fall back to registering, so it
# could not connect to a server that has no way out to the internet.
CLIENT_DOCUMENTS = environment.flag("AGENTSETTINGS_OAUTH_CLIENT_DOCUMENTS")

OIDC_ISSUER, OIDC_CLIENT_ID, OIDC_CLIENT_SECRET, _name = (
    environment.text(f"AGENTSETTINGS_OIDC_{part}")
    for part in ("ISSUER", "CLIENT_ID", "CLIENT_SECRET", "NAME")
)
OIDC_ISSUER = OIDC_ISSUER.removesuffix("/.well-known/openid-configuration").rstrip("/")
OIDC_NAME = _name or "single sign-on"
OIDC_SCOPES = environment.text("AGENTSETTINGS_OIDC_SCOPES").split()
OIDC_GROUPS_CLAIM = environment.text("AGENTSETTINGS_OIDC_GROUPS_CLAIM") or "groups"
OIDC_CONFIRMED_HOURS = environment.amount("AGENTSETTINGS_OIDC_CONFIRMED_HOURS", default=24)

if (OIDC_ISSUER or OIDC_CLIENT_ID or OIDC_CLIENT_SECRET) and not (OIDC_ISSUER and OIDC_CLIENT_ID):
    raise ImproperlyConfigured(
        "Single sign-on needs both AGENTSETTINGS_OIDC_ISSUER and AGENTSETTINGS_OIDC_CLIENT_ID."
    )
if OIDC_SCOPES and "openid" not in OIDC_SCOPES:
    raise ImproperlyConfigured("AGENTSETTINGS_OIDC_SCOPES must look like: openid profile email")
if OIDC_CONFIRMED_HOURS > 720:
    raise ImproperlyConfigured("AGENTSETTINGS_OIDC_CONFIRMED_HOURS must be at most 720.")
# TLS is what proves that a token came from the provider.
if OIDC_ISSUER and not OIDC_ISSUER.startswith("https://"):
    _url = urlsplit(OIDC_ISSUER)
    if _url.scheme != "http" or _url.hostname not in {"localhost", "127.0.0.1", "::1"}:
        raise ImproperlyConfigured("AGENTSETTINGS_OIDC_ISSUER must start with https://.")

SSO_APPS = ["allauth.socialaccount", "allauth.socialaccount.providers.openid_connect"]
SOCIALACCOUNT_ADAPTER = "agentsettings.workspaces.sso.oidc.SignInAdapter"
SOCIALACCOUNT_REQUESTS_TIMEOUT = 10
