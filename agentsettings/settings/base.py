from pathlib import Path

import environ
from django.core.exceptions import ImproperlyConfigured

from agentsettings.home import data_directory, generated_key

env = environ.Env()

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries templates/ and static/ inside the package; a checkout has them beside it.
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent
HOME = data_directory()
DATABASE_URL = env.str("DATABASE_URL", default="")
PUBLIC_URL = env.str("AGENTSETTINGS_PUBLIC_URL", default="").rstrip("/")


def deployment_key(name: str) -> str:
    """Nodes that share a database must share their keys, so only SQLite generates them."""
    variable = f"AGENTSETTINGS_{name.upper()}_KEY"
    if key := env.str(variable, default=""):
        return str(key)
    if DATABASE_URL:
        raise ImproperlyConfigured(
            f"With DATABASE_URL, set {variable} to a long random string, the same on every node."
        )
    return generated_key(HOME / f"{name}.key")


DEBUG = env.bool("AGENTSETTINGS_DEBUG", default=False)
SECRET_KEY = deployment_key("secret")
ENCRYPTION_KEY = deployment_key("encryption")
ENCRYPTION_KEY_FILE = (
    None if env.str("AGENTSETTINGS_ENCRYPTION_KEY", default="") else HOME / "encryption.key"
)
