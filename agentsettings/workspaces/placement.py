"""Where a project's queued runs execute: in which repository, and on which runners."""

import re
from collections.abc import Iterable

from django.core.exceptions import ValidationError

from agentsettings.common.text import split_words

GROUPS_SCHEMA = {
    "type": "array",
    "maxItems": 100,
    "items": {"type": "string", "minLength": 1, "maxLength": 100},
}

# Neither starts with a hyphen, which ssh would read as an option.
USER, HOST = r"\w[\w.-]*@", r"(\w[\w.-]*|\[[0-9a-fA-F:]+\])"
REPOSITORY = re.compile(
    rf"((https?|git)://|ssh://({USER})?){HOST}(:\d+)?/[^\s?#]+"
    rf"|({USER})?{HOST}:(?![-:]|//)[^\s@]+"
    r"|(file://)?/.+",
    re.ASCII,
)
CREDENTIALS = re.compile(r"https?://[^/]*@|\w+://[^/]*:[^/]*@", re.IGNORECASE)
# The rules of `git check-ref-format --branch`.
NOT_IN_A_BRANCH = re.compile(r"[ ~^:?*\[\\]|\.\.|@\{|//|^[-/]|[/.]$|(^|/)\.|\.lock(/|$)|^(@|HEAD)$")


def validate_repository(address: str) -> None:
    if CREDENTIALS.match(address):
        raise ValidationError(
            "Leave the user name and password out. Runners use their own git credentials."
        )
    if not (address.isprintable() and REPOSITORY.fullmatch(address)):
        raise ValidationError(
            "Use an address such as https://example.com/team/app.git or "
            "git@example.com:team/app.git, or an absolute path on the runner."
        )


def validate_branch(name: str) -> None:
    if not name.isprintable() or NOT_IN_A_BRANCH.search(name):
        raise ValidationError("Git does not allow this as the name of a branch.")


def group_names(typed: Iterable[str]) -> list[str]:
    return sorted({name.lower() for name in split_words(list(typed))})
