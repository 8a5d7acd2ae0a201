"""How much of a command line we read before we give up and ask a person."""

MAX_CHARACTERS = 200_000
MAX_TOKENS = 5_000
MAX_DEPTH = 20
MAX_STEPS = 30_000
"""Loops, functions and braces make a short line long, so the work itself is counted too."""
MACHINE_STEPS = 200
"""What it counts for to expand a glob or to ask git."""

# The most that a footprint lists.
MAX_COMMANDS = 500
MAX_WORDS = 200
MAX_FLAGS = 100
MAX_WORD_LENGTH = 500
MAX_PATHS = 2_000
MAX_PATH_LENGTH = 4_096
MAX_HOSTS = 200
MAX_DOUBTS = 10

TOO_LONG = "the command is too long to check"
TOO_DEEP = "the command is nested too deeply to check"


class OverLimitError(Exception):
    """Its message is the doubt to report."""


class Budget:
    def __init__(self) -> None:
        self.steps = MAX_STEPS

    def spend(self, steps: int = 1, text: str = "") -> None:
        self.steps -= steps + len(text) // 100
        if self.steps < 0:
            raise OverLimitError(TOO_LONG)
