"""`python -m tests.backup.pin` keeps what this release stores, for every later one to open."""

import shutil
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.backup.sites import Site

PINNED = Path(__file__).with_name("pinned")
CURRENT = PINNED / f"{version('agentsettings')}.zip"
CURRENT_DATA = CURRENT.with_suffix(".tar.xz")
TOKEN_FILE = "owner.token"


def pin_backup(directory):
    site = Site(directory)
    site.manage("migrate")
    site.call("fill_example")
    site.run("backup", CURRENT)


def pin_data_directory(directory):
    site = Site(directory)
    site.manage("migrate")
    (directory / TOKEN_FILE).write_text(site.call("fill", module="lived_in"))
    shutil.make_archive(CURRENT.with_suffix(""), "xztar", directory)


if __name__ == "__main__":
    for path, pin in [(CURRENT, pin_backup), (CURRENT_DATA, pin_data_directory)]:
        if path.exists():
            print(f"Kept {path}")
            continue
        with TemporaryDirectory() as directory:
            pin(Path(directory))
        print(f"Wrote {path}")
