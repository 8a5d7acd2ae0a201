import sys

from agentsettings.settings import variables

ACCESS_LOG = variables.flag("AGENTSETTINGS_ACCESS_LOG")
METRICS_TOKEN = variables.text("AGENTSETTINGS_METRICS_TOKEN")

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
    "filters": {"request": {"()": "agentsettings.operations.logs.RequestFilter"}},
    "handlers": {
        "console": {
            "class": "logging.StreamHandler",
            "formatter": "plain" if sys.stderr.isatty() else "json",
            "filters": ["request"],
        }
    },
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "agentsettings": {"level": "INFO"},
        # A 4xx reply is the client's business.
        "django.request": {"level": "ERROR"},
        # The MCP client quotes what servers say, which can hold secrets.
        "client": {"level": "CRITICAL"},
        "mcp.client": {"level": "CRITICAL"},
        # These quote the URLs of notification channels, which are credentials.
        "apprise": {"level": "CRITICAL"},
        "urllib3": {"level": "CRITICAL"},
    },
}
