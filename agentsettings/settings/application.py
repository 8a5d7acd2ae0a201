"""How the app is put together, whatever the deployment."""

from agentsettings.settings.environment import ASSETS
from agentsettings.settings.security import OIDC_ISSUER, SSO_APPS

INSTALLED_APPS = [
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    *(SSO_APPS if OIDC_ISSUER else []),  # They take memory in every worker.
    "django_htmx",
    "django_tasks_db",
    "guardian",
    "template_partials",
    "agentsettings.web",
    "agentsettings.workspaces",
    "capabilities",
    "profiles",
    "governor",
    "governor.inbox",
    "governor.runs",
    "governor.learning",
    "governor.triggers",
    "governor.gateway",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "agentsettings.web.middleware.StaticFilesMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "agentsettings.web.connections.ConnectionLimitMiddleware",
    "agentsettings.web.middleware.KnownHostMiddleware",
    "agentsettings.web.middleware.RefusalMiddleware",
    "agentsettings.web.repeats.ActOnceMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "agentsettings.web.middleware.HtmxResponseMiddleware",
    "agentsettings.workspaces.pages.BarredMiddleware",
    "profiles.access.asking.AskFirstMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "allauth.account.middleware.AccountMiddleware",
]
ROOT_URLCONF = "agentsettings.urls"
TIME_ZONE = "UTC"
USE_I18N = False

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "agentsettings.workspaces.pages.navigation",
                "agentsettings.workspaces.pages.single_sign_on",
            ],
            "builtins": [
                "governor.deletions",
                "agentsettings.web.templatetags.ui",
                "django.contrib.humanize.templatetags.humanize",
                "template_partials.templatetags.partials",
            ],
        },
    }
]
FORM_RENDERER = "agentsettings.web.forms.Renderer"
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"

STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]
WHITENOISE_USE_FINDERS = True
WHITENOISE_MAX_AGE = 0
