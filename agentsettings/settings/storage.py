from django.core.exceptions import ImproperlyConfigured
from environ import Env

from agentsettings.settings.base import DATABASE_URL, HOME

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
        # Each thread has its own page cache, and the system caches the file anyway.
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA cache_size=128",
    }
else:
    # A host that has vanished would otherwise keep each request waiting for many minutes.
    PATIENCE = {"connect_timeout": 10, "keepalives_idle": 10, "tcp_user_timeout": 30_000}
    DATABASES["default"]["OPTIONS"] = PATIENCE | DATABASES["default"].get("OPTIONS", {})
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
