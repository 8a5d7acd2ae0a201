import atexit
import os
import shutil
import tempfile

os.environ["AGENTSETTINGS_HOME"] = tempfile.mkdtemp(prefix="agentsettings-tests-")
atexit.register(shutil.rmtree, os.environ["AGENTSETTINGS_HOME"], ignore_errors=True)
os.environ["DATABASE_URL"] = os.environ.get("TEST_DATABASE_URL", "")
os.environ["AGENTSETTINGS_SECRET_KEY"] = "a key for tests only"
os.environ["AGENTSETTINGS_ENCRYPTION_KEY"] = "another key for tests only"
os.environ.pop("AGENTSETTINGS_PUBLIC_URL", None)

from agentsettings.settings import *  # noqa: E402, F403
from agentsettings.settings import DATABASE_URL, DATABASES, HOME  # noqa: E402

if not DATABASE_URL:
    # A file, so that a server's threads and processes share it with the test.
    DATABASES["default"]["TEST"] = {"NAME": str(HOME / "test.sqlite3")}
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Otherwise every test client would index the static files afresh.
WHITENOISE_AUTOREFRESH = True
