"""The data directory, and the keys that are generated into it."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path


def data_directory() -> Path:
    home = Path(os.environ.get("AGENTSETTINGS_HOME") or user_data_path("agentsettings"))
    home = home.expanduser().absolute()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


def new_key() -> str:
    return secrets.token_urlsafe(50)


def generated_key(path: Path) -> str:
    """The key stored at `path`, which is created on first use."""
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(new_key())
            draft.flush()
            os.fsync(draft.fileno())
            # Linking fails if the name is taken, so racing processes end up with the same key.
            with suppress(FileExistsError):
                os.link(draft.name, path)
    return path.read_text().strip()


def replace_key(path: Path, key: str) -> None:
    """All or nothing, and on disk before it returns."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
        draft.write(key)
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(path)
    sync_directory(path.parent)


def sync_directory(path: Path) -> None:
    """Makes a new name in the directory survive a power cut."""
    if os.name == "posix":
        directory = os.open(path, os.O_RDONLY)
        os.fsync(directory)
        os.close(directory)
