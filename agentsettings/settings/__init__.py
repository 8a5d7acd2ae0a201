"""Django's settings, a module to a topic. docs/commands.md lists the variables they read."""

# ruff: noqa: F403
from agentsettings.settings.application import *
from agentsettings.settings.deployment import *
from agentsettings.settings.environment import *
from agentsettings.settings.security import *
