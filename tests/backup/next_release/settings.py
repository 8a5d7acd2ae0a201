"""A stand-in for a later release: one more table, which a migration fills from older rows."""

from agentsettings.settings import *  # noqa: F403
from agentsettings.settings import INSTALLED_APPS

INSTALLED_APPS = [*INSTALLED_APPS, "tests.backup.next_release"]
