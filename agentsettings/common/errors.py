"""Why a service refuses. Pages, the API and the gateway each word it for their caller."""

import sqlite3
from collections.abc import Sequence

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import Error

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


def outage_behind(error: BaseException | None) -> Unavailable | None:
    """Looks through what led to the error too, since a failed rollback or save hides its cause."""
    while error:
        if isinstance(error, Error) and (reason := _reason(error.__cause__)):
            return Unavailable(reason)
        error = error.__context__
    return None


def _reason(driver_error: BaseException | None) -> str | None:
    if code := getattr(driver_error, "sqlite_errorcode", None):
        return SQLITE_CODES.get(code & 0xFF)  # The rest refines it.
    if state := getattr(driver_error, "sqlstate", None):
        return POSTGRES_STATES.get(state) or POSTGRES_STATES.get(state[:2])
    # By name, so that a server on SQLite need not load psycopg. With no state, nobody answered.
    kinds = {(kind.__module__, kind.__name__) for kind in type(driver_error).__mro__}
    return UNREACHABLE if ("psycopg", "OperationalError") in kinds else None
