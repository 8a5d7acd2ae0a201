from django.core.exceptions import ImproperlyConfigured

from agentsettings.settings.base import PUBLIC_HOST, env

EMAIL_URL = env.str("EMAIL_URL", default="").strip()
if EMAIL_URL:
    try:
        vars().update(env.email_url_config(EMAIL_URL))
    except (ImproperlyConfigured, ValueError):
        raise ImproperlyConfigured(
            "EMAIL_URL must look like smtp+tls://user:password@mail.example.com:587, "
            "with special characters in the user and password percent-encoded."
        ) from None
EMAIL_TIMEOUT = 10
DEFAULT_FROM_EMAIL = (
    env.str("AGENTSETTINGS_EMAIL_FROM", default="")
    or f"Agent Settings <agentsettings@{PUBLIC_HOST or 'localhost'}>"
)
