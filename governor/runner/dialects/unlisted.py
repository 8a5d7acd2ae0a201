"""The many tools that a plain session has beyond the usual ones, and that each release adds to."""

from collections.abc import Callable

from governor.runner.hooks import dialect
from governor.runner.hooks.dialect import Call, Json

# The arguments in which such tools name a file to show, upload, analyse or run.
FILES = (
    "attachments", "file_path", "file_paths", "filePath", "files", "inputPath", "local_path",
    "scriptPath",
)  # fmt: skip


def unlisted(tool: str, given: Json, spellings: Callable[[str], list[str]] | None = None) -> Call:
    """One that names a file reads it."""
    values = [each if isinstance(each, list) else [each] for each in map(given.get, FILES)]
    paths = [path for each in values for path in each if path and isinstance(path, str)]
    if spellings:
        paths = [spelling for path in paths for spelling in spellings(path)]
    return dialect.read(*paths) if paths else dialect.other(tool)
