"""Keeping credentials out of the log, and request ids in it. The settings load this: no models."""

import logging
from contextvars import ContextVar

from django.urls import Resolver404, resolve

from agentsettings.common.masks import mask

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


def route_of(path: str) -> str:
    """The path's pattern. The path itself can hold an invitation or set-up token."""
    if path.startswith("/static/"):
        return "/static/<file>"
    try:
        return f"/{resolve(path).route}"
    except Resolver404:
        return "unknown"


class RequestFilter(logging.Filter):
    """Adds the request's id. Django's messages end with a path, which becomes its route."""

    def filter(self, record: logging.LogRecord) -> bool:
        if current := request_id.get():
            record.request_id = current
        path = getattr(vars(record).pop("request", None), "path", None)
        if path and isinstance(record.args, tuple) and record.args:
            record.args = (*record.args[:-1], route_of(path))
        return True


class MaskingHandler(logging.StreamHandler):
    """An error from a library or a database can quote anything that it was given."""

    def format(self, record: logging.LogRecord) -> str:
        # Guessing by name costs more, and the access log has only routes.
        return mask(super().format(record), by_name=record.levelno > logging.INFO)
