from pathlib import Path
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from agentsettings.home import data_directory, generated_key

env = environ.Env()

PACKAGE = Path(__file__).resolve().parent
# A wheel carries templates/ and static/ inside the package; a checkout has them beside it.
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent
HOME = data_directory()
DATABASE_URL = env.str("DATABASE_URL", default="")
PUBLIC_URL = env.str("AGENTSETTINGS_PUBLIC_URL", default="").rstrip("/")


def deployment_key(name: str) -> str:
    """Nodes that share a database must share their keys, so only SQLite generates them."""
    variable = f"AGENTSETTINGS_{name.upper()}_KEY"
    if key := env.str(variable, default=""):
        return str(key)
    if DATABASE_URL:
        raise ImproperlyConfigured(
            f"With DATABASE_URL, set {variable} to a long random string, the same on every node."
        )
    return generated_key(HOME / f"{name}.key")


DEBUG = env.bool("AGENTSETTINGS_DEBUG", default=False)
SECRET_KEY = deployment_key("secret")
ENCRYPTION_KEY = deployment_key("encryption")
ENCRYPTION_KEY_FILE = (
    None if env.str("AGENTSETTINGS_ENCRYPTION_KEY", default="") else HOME / "encryption.key"
)

# Limits

READS_PER_MINUTE = env.int("AGENTSETTINGS_READS_PER_MINUTE", default=600)
WORKSPACE_OPS_PER_DAY = env.int("AGENTSETTINGS_WORKSPACE_OPS_PER_DAY", default=10_000)
APPROVAL_MINUTES = env.float("AGENTSETTINGS_APPROVAL_MINUTES", default=30)
DATA_UPLOAD_MAX_MEMORY_SIZE = 2 * 1024 * 1024
UPLOAD_MAX_SIZE = FILE_UPLOAD_MAX_MEMORY_SIZE = 32 * 1024 * 1024
DATA_UPLOAD_MAX_NUMBER_FILES = 2_000
DATA_UPLOAD_MAX_NUMBER_FIELDS = DATA_UPLOAD_MAX_NUMBER_FILES + 100

# Storage

if DATABASE_URL:
    DATABASES = {"default": env.db_url_config(DATABASE_URL)}
else:
    DATABASES = {
        "default": {"ENGINE": "django.db.backends.sqlite3", "NAME": HOME / "agentsettings.sqlite3"}
    }
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    DATABASES["default"]["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        # Each thread has its own page cache, and the system caches the file anyway.
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA cache_size=128",
    }
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "cache",
        # Culling would forget sign-in throttles.
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}
TASKS = {"default": {"BACKEND": "django_tasks_db.DatabaseBackend"}}

# Application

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
    "django_htmx",
    "django_tasks_db",
    "guardian",
    "template_partials",
    "agentsettings.web",
    "agentsettings.workspaces",
    "capabilities",
    "profiles",
    "profiles.overlays",
    "governor.inbox",
    "governor.inbox.notifications",
    "governor.runs",
    "governor.runs.delegation",
    "governor.runs.files",
    "governor.runs.judging",
    "governor.runs.visual",
    "governor.runs.queue",
    "governor.runs.chat",
    "governor.learning",
    "governor.learning.golden",
    "governor.runs.schedules",
    "governor.runs.automations",
    "governor.gateway",
    "governor.example",
    "governor.support",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "agentsettings.web.middleware.StaticFilesMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "agentsettings.web.middleware.HtmxResponseMiddleware",
    "agentsettings.web.middleware.RefusalMiddleware",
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
            ],
            "builtins": [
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

# People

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
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "home"
ACCOUNT_LOGOUT_REDIRECT_URL = "account_login"
ACCOUNT_ADAPTER = "agentsettings.workspaces.accounts.InvitationOnlyAdapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*"]
ACCOUNT_USER_MODEL_USERNAME_FIELD = None

# Browser security

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if PUBLIC_URL:
    public = urlsplit(PUBLIC_URL)
    if public.scheme not in {"http", "https"} or not public.hostname or public.path:
        raise ImproperlyConfigured(
            "AGENTSETTINGS_PUBLIC_URL must look like https://agents.example.com, with no path."
        )
    ALLOWED_HOSTS.append(public.hostname)
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = PUBLIC_URL.startswith("https://")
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

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        # Paths can hold invitation and set-up tokens, so ordinary 4xx replies are not logged.
        "django.request": {"level": "ERROR"},
        # The MCP client quotes what servers say, which can hold secrets.
        "client": {"level": "CRITICAL"},
        "mcp.client": {"level": "CRITICAL"},
        # These quote the URLs of notification channels, which are credentials.
        "apprise": {"level": "CRITICAL"},
        "urllib3": {"level": "CRITICAL"},
    },
}
