"""Django's settings, a module to a topic. docs/deployment.md lists the variables they read."""

# ruff: noqa: F403
from agentsettings.settings.application import *
from agentsettings.settings.base import *
from agentsettings.settings.limits import *
from agentsettings.settings.logs import *
from agentsettings.settings.mail import *
from agentsettings.settings.people import *
from agentsettings.settings.security import *
from agentsettings.settings.sso import *
from agentsettings.settings.storage import *
