import atexit
import os
import shutil
import tempfile

os.environ["AGENTSETTINGS_HOME"] = tempfile.mkdtemp(prefix="agentsettings-tests-")
atexit.register(shutil.rmtree, os.environ["AGENTSETTINGS_HOME"], ignore_errors=True)
os.environ["DATABASE_URL"] = os.environ.get("TEST_DATABASE_URL", "")
os.environ["AGENTSETTINGS_SECRET_KEY"] = "a key for tests only"
os.environ["AGENTSETTINGS_ENCRYPTION_KEY"] = "another key for tests only"
for name in list(os.environ):
    if name.startswith(("AGENTSETTINGS_PUBLIC_URL", "AGENTSETTINGS_OIDC_", "EMAIL_URL")):
        del os.environ[name]

from agentsettings.settings import *  # noqa: E402, F403
from agentsettings.settings import DATABASE_URL, DATABASES, HOME, INSTALLED_APPS, SSO_APPS  # noqa: E402

INSTALLED_APPS += SSO_APPS  # A test cannot add their tables once it has begun.

if not DATABASE_URL:
    # A file, so that a server's threads and processes share it with the test.
    DATABASES["default"]["TEST"] = {"NAME": str(HOME / "test.sqlite3")}
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Otherwise every test client would index the static files afresh.
WHITENOISE_AUTOREFRESH = True
