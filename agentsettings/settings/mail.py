from django.core.exceptions import ImproperlyConfigured
from environ import Env

from agentsettings.settings import variables
from agentsettings.settings.base import PUBLIC_HOST

EMAIL_URL = variables.text("EMAIL_URL")
if EMAIL_URL:
    try:
        vars().update(Env.email_url_config(EMAIL_URL))
    except (ImproperlyConfigured, ValueError):
        raise ImproperlyConfigured(
            "EMAIL_URL must look like smtp+tls://user:password@mail.example.com:587, "
            "with special characters in the user and password percent-encoded."
        ) from None
EMAIL_TIMEOUT = 10
DEFAULT_FROM_EMAIL = (
    variables.text("AGENTSETTINGS_EMAIL_FROM")
    or f"Agent Settings <agentsettings@{PUBLIC_HOST or 'localhost'}>"
)
