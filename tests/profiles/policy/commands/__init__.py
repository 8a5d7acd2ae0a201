"""Two model-labelled lists of shell commands, and what the starter rules make of them."""

from pathlib import Path

import yaml

from agentsettings.common.autonomy import Effect, Level
from profiles.policy import Access, Attempt, decide
from profiles.policy.footprint import SHELL
from profiles.policy.native import footprint_of, tool_named
from profiles.policy.rules import RuleSet
from profiles.policy.starter import STARTER_RULES

# Nothing but a rule or a doubt stops this profile.
ACCESS = Access(autonomy=Level.AUTONOMOUS, native_tools=("shell",), rules=RuleSet(STARTER_RULES))


def labelled(name):
    """The commands of one list, by category."""
    return yaml.safe_load((Path(__file__).parent / f"{name}.yaml").read_text())


def is_stopped(command, machine):
    arguments = {"command": command}
    attempt = Attempt(arguments, footprint_of(SHELL, arguments, machine))
    return decide(ACCESS, tool_named(SHELL), attempt).effect is not Effect.ALLOW
