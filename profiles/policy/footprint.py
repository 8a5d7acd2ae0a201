"""What a call would do: the commands that it runs, and the files and addresses that it names.

The agent's machine works this out, because only it knows where a path leads. Rules then judge it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

SHELL, READ, EDIT, WEB, OTHER = (
    f"native.{name}" for name in ("shell", "read", "edit", "web", "other")
)
OUTSIDE = "outside"
"""`outside.<server>.<tool>` is a tool of an MCP server that a developer added by hand."""
UNKNOWN = "…"
"""Stands for a word, or part of one, that is only decided when the command runs."""


class Deed(StrEnum):
    """What many different commands come to. A rule's `does` names these."""

    FORCE_PUSH = "force-push"
    DELETE_PUSH = "delete-push"
    PUSH_TO_DEFAULT_BRANCH = "push-to-default-branch"
    DISCARD_WORK = "discard-work"
    DELETE_OUTSIDE = "delete-outside-checkout"
    RUN_DOWNLOAD = "run-download"
    CHANGE_INFRASTRUCTURE = "change-infrastructure"
    DROP_TABLE = "drop-table"
    PUBLISH_PACKAGE = "publish-package"
    DESTRUCTIVE_TOOL = "destructive-tool"


@dataclass(frozen=True)
class Command:
    """One program that a command line starts, once its wrappers are taken off."""

    program: str
    """Without its folder."""
    words: tuple[str, ...] = ()
    """Its subcommands and operands, in order. A push always names its remote and branches."""
    flags: frozenset[str] = frozenset()
    """Each in its long spelling, where we know one, and without its value."""
    does: frozenset[Deed] = frozenset()
    is_known: bool = True
    """False if a word is only decided when the command runs, as in `git push $FLAGS`."""
    is_wrapper: bool = False
    """It only starts another of the listed commands, as `timeout` does. `sudo` does more."""
    folder: str = ""
    """Where the program is, if not in a usual place: "." for `./git`, UNKNOWN after `PATH=/x`."""
    loose_words: int = 0
    """How many of its first words follow a flag that we don't know, and so may be its value."""


@dataclass(frozen=True)
class Footprint:
    commands: tuple[Command, ...] = ()
    reads: tuple[str, ...] = ()
    """Absolute, with forward slashes. A link is listed both as it was named and where it leads."""
    writes: tuple[str, ...] = ()
    """Likewise. Deleting is writing. A folder that is reached whole ends with a slash."""
    hosts: tuple[str, ...] = ()
    """In lower case, without a port. An address whose host cannot be known is listed as ""."""
    doubts: tuple[str, ...] = ()
    """Why a person must be asked, such as "the program to run is in a variable"."""
    home: str = ""
    checkout: str = ""
    """What `~/` and a leading `/` mean in a rule's paths."""


@dataclass(frozen=True)
class Attempt:
    """One call, as rules see it."""

    arguments: Mapping[str, Any] = field(default_factory=dict)
    footprint: Footprint | None = None
    """None for a call through the gateway, whose paths and hosts are read from its arguments."""
