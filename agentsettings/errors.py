"""Why a service refuses. Pages, the API and the gateway each translate these at their edge.

Input that is wrong in itself raises Django's `ValidationError`, keyed by field.
"""

from collections.abc import Sequence

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError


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
