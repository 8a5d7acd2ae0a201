"""Reads a command line and says what it would do, without running any of it.

`tokens` and `syntax` parse the line. `walk` follows it as a shell would, and `words` expands each
word. `programs` tells a command's arguments apart by programs.toml, and `effects` works out what
they do, with `git`, `handlers` and `scripts` for what a table cannot say. `findings` collects it.
`redacting` writes a line out again without the text that it carries.
"""

from profiles.policy.footprint import Footprint
from profiles.policy.machine import Machine
from profiles.policy.shell.programs import parse_pattern, parse_wrapped

__all__ = ["analyse", "parse_pattern", "parse_wrapped"]


def analyse(command: str, machine: Machine) -> Footprint:
    """Never raises for any text. What it cannot read becomes a doubt."""
    # A server that only reads rules never loads tree-sitter.
    from profiles.policy.shell.walk import footprint_of

    return footprint_of(command, machine)
