"""What an operator connects and tunes: the database, mail, logs and limits."""

import sys

from django.core.exceptions import ImproperlyConfigured
from environ import Env

from agentsettings.settings import environment
from agentsettings.settings.environment import DATABASE_URL, HOME, PUBLIC_HOST

if DATABASE_URL:
    try:
        if not DATABASE_URL.startswith(("postgres://", "postgresql://", "sqlite://")):
            raise ValueError
        DATABASES = {"default": Env.db_url_config(DATABASE_URL)}
    except ValueError:
        raise ImproperlyConfigured(
            "DATABASE_URL must look like postgres://user:password@db.example.com/agents, "
            "with special characters in the user and password percent-encoded."
        ) from None
else:
    DATABASES = {
        "default": {"ENGINE": "django.db.backends.sqlite3", "NAME": HOME / "agentsettings.sqlite3"}
    }
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    DATABASES["default"]["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        # With less than FULL, a power cut can undo a commit, such as the claim on an approval.
        # The page cache is small: each thread has its own, and the system caches the file anyway.
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA cache_size=128",
    }
else:
    # A host that has vanished would otherwise keep each request waiting for many minutes.
    _timeouts = {"connect_timeout": 10, "keepalives_idle": 10, "tcp_user_timeout": 30_000}
    DATABASES["default"]["OPTIONS"] = _timeouts | DATABASES["default"].get("OPTIONS", {})
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "cache",
        # A full cache drops entries, which would lift sign-in throttles.
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}
TASKS = {"default": {"BACKEND": "django_tasks_db.DatabaseBackend"}}

EMAIL_URL = environment.text("EMAIL_URL")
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
    environment.text("AGENTSETTINGS_EMAIL_FROM")
    or f"Agent Settings <agentsettings@{PUBLIC_HOST or 'localhost'}>"
)

ACCESS_LOG = environment.flag("AGENTSETTINGS_ACCESS_LOG")
METRICS_TOKEN = environment.text("AGENTSETTINGS_METRICS_TOKEN")

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"},
        "json": {
            "()": "pythonjsonlogger.json.JsonFormatter",
            "fmt": ["levelname", "name", "process", "message"],
            "rename_fields": {"levelname": "level", "name": "logger", "exc_info": "exception"},
            "timestamp": "time",
        },
    },
    "filters": {"request": {"()": "agentsettings.server.logs.RequestFilter"}},
    "handlers": {
        "console": {
            "class": "agentsettings.server.logs.MaskingHandler",
            "formatter": "plain" if sys.stderr.isatty() else "json",
            "filters": ["request"],
        }
    },
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "agentsettings": {"level": "INFO"},
        # A 4xx reply is the client's business.
        "django.request": {"level": "ERROR"},
        # These quote the URLs of notification channels, which are credentials.
        "apprise": {"level": "CRITICAL"},
        "urllib3": {"level": "CRITICAL"},
    },
}

REQUESTS_PER_MINUTE = environment.amount("AGENTSETTINGS_REQUESTS_PER_MINUTE", default=6_000)
READS_PER_MINUTE = environment.amount("AGENTSETTINGS_READS_PER_MINUTE", default=600)
WORKSPACE_OPS_PER_DAY = environment.amount("AGENTSETTINGS_WORKSPACE_OPS_PER_DAY", default=10_000)
MAX_STDIO_SERVERS = environment.amount("AGENTSETTINGS_MAX_STDIO_SERVERS", default=32)
APPROVAL_MINUTES = environment.amount("AGENTSETTINGS_APPROVAL_MINUTES", default=30.0)
DATA_UPLOAD_MAX_MEMORY_SIZE = 2 * 1024 * 1024
UPLOAD_MAX_SIZE = FILE_UPLOAD_MAX_MEMORY_SIZE = 32 * 1024 * 1024
DATA_UPLOAD_MAX_NUMBER_FILES = 2_000
DATA_UPLOAD_MAX_NUMBER_FIELDS = DATA_UPLOAD_MAX_NUMBER_FILES + 100
