"""The third-party programs that `make test-external` and `make bench-peers` install."""

import os
from pathlib import Path

from tests.support.commands import ROOT

TOOLS = Path(os.environ.get("TEST_TOOLS") or ROOT / ".tools").absolute()
FOLDERS = [TOOLS / "npm/node_modules/.bin", TOOLS / "python/bin"]
# Node programs find their interpreter on the PATH, and the system's may be too old.
PATH = os.pathsep.join([str(TOOLS / "node/bin"), os.environ["PATH"]])


def installed(name):
    """The path of a pinned program. One of the same name elsewhere on the host is never used."""
    for folder in FOLDERS:
        if (folder / name).exists():
            return str(folder / name)
    raise FileNotFoundError(f"{name} is not in {TOOLS}. Run `make test-tools`.")
