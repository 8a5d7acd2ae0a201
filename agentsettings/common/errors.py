"""Why a service refuses. Pages, the API and the gateway each word it for their caller.

Input that is wrong in itself raises Django's `ValidationError` instead, keyed by field.
"""

import logging
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import Error, InterfaceError, OperationalError, transaction

UNREACHABLE = "The database is unavailable. Try again in a moment."
UNWRITABLE = "The database cannot be written to. Its disk may be full."

SQLITE_CODES = {
    sqlite3.SQLITE_BUSY: UNREACHABLE,
    sqlite3.SQLITE_CANTOPEN: UNREACHABLE,
    sqlite3.SQLITE_FULL: UNWRITABLE,
    sqlite3.SQLITE_IOERR: UNWRITABLE,
    sqlite3.SQLITE_READONLY: UNWRITABLE,
}
# A whole SQLSTATE, or the two characters of its class.
POSTGRES_STATES = {
    "08": UNREACHABLE,  # connection exception
    "25006": UNWRITABLE,  # a read-only standby
    "40": UNREACHABLE,  # a transaction that lost to another
    "53": UNREACHABLE,  # insufficient resources
    "53100": UNWRITABLE,  # disk full
    "57": UNREACHABLE,  # shutting down, or starting up
    "58": UNWRITABLE,  # I/O error
}

logger = logging.getLogger(__name__)


class Refusal(Exception):
    status = 400


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class TooLarge(Refusal):
    status = 413


class Throttled(Refusal):
    status = 429


class Unavailable(Refusal):
    """The database is down or full. The same request may work later."""

    status = 503


class Blocked(Conflict):
    """Other things depend on this one. Every one of them is named."""

    def __init__(self, summary: str, blockers: Sequence[str]) -> None:
        super().__init__(f"{summary}: {'; '.join(blockers)}.")
        self.blockers = list(blockers)


def explain(error: Refusal | ValidationError) -> str:
    """The error as one line of text, naming its fields."""
    if isinstance(error, Refusal):
        return str(error)
    if not hasattr(error, "error_dict"):
        return " ".join(error.messages)
    return " ".join(
        message if field == NON_FIELD_ERRORS else f"{field}: {message}"
        for field, messages in error.message_dict.items()
        for message in messages
    )


@contextmanager
def without_undoing_the_rest(step: str) -> Iterator[None]:
    """For a step of a transaction that may fail alone. Its fault is logged, its writes undone."""
    try:
        with transaction.atomic():
            yield
    except (InterfaceError, OperationalError):
        raise  # The database is down or full, so the caller's own work is lost too.
    except Exception:
        logger.exception("%s failed", step)


def outage_behind(error: BaseException | None) -> Unavailable | None:
    """Tells a database that is down or full from a fault in our own code.

    It looks at the errors that led to this one too, since a failed rollback hides its cause.
    """
    while error:
        if isinstance(error, Error) and (reason := _outage_message(error.__cause__)):
            return Unavailable(reason)
        error = error.__context__
    return None


def _outage_message(driver_error: BaseException | None) -> str | None:
    if code := getattr(driver_error, "sqlite_errorcode", None):
        return SQLITE_CODES.get(code & 0xFF)  # The higher bits only add detail.
    if state := getattr(driver_error, "sqlstate", None):
        return POSTGRES_STATES.get(state) or POSTGRES_STATES.get(state[:2])
    # An OperationalError with no state means that PostgreSQL never answered. The class is matched
    # by name, so that a server on SQLite need not load psycopg.
    kinds = {(kind.__module__, kind.__name__) for kind in type(driver_error).__mro__}
    return UNREACHABLE if ("psycopg", "OperationalError") in kinds else None
