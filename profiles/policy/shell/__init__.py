"""Reads a command line and says what it would do, without running any of it."""

import shlex

from profiles.policy.footprint import Command, Footprint
from profiles.policy.machine import Machine

__all__ = ["analyse", "parse_pattern"]


def analyse(command: str, machine: Machine) -> Footprint:
    try:
        commands, doubts = (parse_pattern(command),), ()
    except ValueError:
        commands, doubts = (), ("the command cannot be parsed",)
    return Footprint(commands, doubts=doubts, home=machine.home, checkout=machine.checkout)


def parse_pattern(pattern: str) -> Command:
    """A rule's `git push -f`, spelled as `analyse` spells commands. Raises `ValueError`."""
    program, *rest = shlex.split(pattern) or [""]
    if not program:
        raise ValueError("A command needs a program, as in “git push”.")
    return Command(
        program.rpartition("/")[2],
        tuple(word for word in rest if not word.startswith("-")),
        frozenset(word.partition("=")[0] for word in rest if word.startswith("-")),
    )
