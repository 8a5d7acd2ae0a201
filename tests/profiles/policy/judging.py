"""Putting calls before rules, through `decide`."""

from agentsettings.common.autonomy import Level
from capabilities.tools import Tier, Tool
from profiles.policy import Access, Attempt, decide
from profiles.policy.machine import Machine
from profiles.policy.native import footprint_of, tool_named
from profiles.policy.rules import Rule, RuleSet

GET = Tool("gh.get", Tier.READ, server_id=1)
PUT = Tool("gh.put", Tier.OPS, server_id=1)
NATIVES = ("read", "edit", "shell", "web")


def rule(effect="deny", tools="*", name="r", **fields):
    return Rule.from_json({"name": name, "effect": effect, "tools": tools, **fields})


def under(*rules, **fields):
    """Access to everything, which only the rules hold back."""
    usual = {"grants": ("supacloud.full",), "autonomy": Level.AUTONOMOUS, "native_tools": NATIVES}
    return Access(rules=RuleSet(rules), **usual | fields)


def call(access, tool, machine=None, /, **arguments):
    if isinstance(tool, Tool):
        return decide(access, tool, Attempt(arguments))
    footprint = footprint_of(tool, arguments, machine or Machine())
    return decide(access, tool_named(tool), Attempt(arguments, footprint))


def shell(access, command):
    return call(access, "native.shell", command=command)
