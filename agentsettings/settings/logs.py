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
