"""What browsers and proxies are trusted with. It follows from the public URL."""

from ipaddress import ip_network

from django.core.exceptions import ImproperlyConfigured

from agentsettings.settings import variables
from agentsettings.settings.base import LOOPBACK_HOSTS, PUBLIC_HOST, PUBLIC_URL

ALLOWED_HOSTS = [*LOOPBACK_HOSTS, PUBLIC_HOST] if PUBLIC_URL else LOOPBACK_HOSTS
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if PUBLIC_URL else []

# Only these peers are believed when they say, in X-Forwarded-For, who the client is.
try:
    PROXIES = [
        str(ip_network(proxy, strict=False))
        for proxy in variables.text("AGENTSETTINGS_PROXIES").replace(",", " ").split()
    ] or (["127.0.0.1", "::1"] if PUBLIC_URL else [])
except ValueError as error:
    raise ImproperlyConfigured(f"AGENTSETTINGS_PROXIES: {error}.") from None

if PUBLIC_URL.startswith("https://"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    # From any peer: a client that lies in it gains only a reply that is not encrypted.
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
