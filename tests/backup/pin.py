"""`python -m tests.backup.pin` keeps a backup of this release, for every later one to restore."""

from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.backup.sites import Site

PINNED = Path(__file__).with_name("pinned")
CURRENT = PINNED / f"{version('agentsettings')}.zip"

if __name__ == "__main__":
    with TemporaryDirectory() as directory:
        site = Site(Path(directory))
        site.manage("migrate")
        site.call("fill_example")
        CURRENT.unlink(missing_ok=True)
        site.run("backup", CURRENT)
    print(f"Wrote {CURRENT}")
