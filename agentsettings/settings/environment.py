"""Reading the environment, where a blank variable is the same as none."""

import math
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from django.core.exceptions import ImproperlyConfigured

from agentsettings.common.home import data_directory, generated_key

Number = TypeVar("Number", int, float)

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries templates/ and static/ inside the package; a checkout has them beside it.
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent
HOME = data_directory()

LOOPBACK_HOSTS = ["localhost", "127.0.0.1", "[::1]"]


def text(name: str) -> str:
    """django-environ would read a value that starts with $ as another variable's name."""
    return os.environ.get(name, "").strip()


def flag(name: str) -> bool:
    return text(name).lower() in {"1", "on", "true", "yes"}


def amount(name: str, default: Number) -> Number:
    with suppress(ValueError):
        if 0 < (value := type(default)(text(name) or default)) < math.inf:
            return value
    raise ImproperlyConfigured(f"{name} must be a number above zero, such as {default:g}.")


def _deployment_key(name: str) -> str:
    """Nodes that share a database must share their keys, so only SQLite generates them."""
    variable = f"AGENTSETTINGS_{name.upper()}_KEY"
    if key := text(variable):
        return key
    if DATABASE_URL:
        raise ImproperlyConfigured(
            f"With DATABASE_URL, set {variable} to a long random string, the same on every node."
        )
    return generated_key(HOME / f"{name}.key")


DATABASE_URL = text("DATABASE_URL")
PUBLIC_URL = text("AGENTSETTINGS_PUBLIC_URL").rstrip("/").lower()
_origin = re.fullmatch(r"https?://(?P<host>[a-z0-9][a-z0-9.-]*|\[[0-9a-f:]+\])(:\d+)?", PUBLIC_URL)
if PUBLIC_URL and not _origin:
    raise ImproperlyConfigured(
        "AGENTSETTINGS_PUBLIC_URL must look like https://agents.example.com, with no path."
    )
PUBLIC_HOST = _origin["host"] if _origin else ""

DEBUG = flag("AGENTSETTINGS_DEBUG")
SECRET_KEY = _deployment_key("secret")
ENCRYPTION_KEY = _deployment_key("encryption")
ENCRYPTION_KEY_FILE = None if text("AGENTSETTINGS_ENCRYPTION_KEY") else HOME / "encryption.key"
